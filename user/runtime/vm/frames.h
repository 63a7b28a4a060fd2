// The frames of a runtime whose names a worker reads (see runtime/vm/vms.h).
//
// Code is freed and its memory reused, so a frame says which code it meant, and not only where.
#pragma once

#include <stdbool.h>

#include "include/runtimes.h"

enum vm_frame_type {
	VM_CODE,     // an id of the code, and an offset
	VM_STUB,     // an offset in code that is never replaced, and the place of that code
	VM_ADDRESS,  // where to read the names of the frame that follows
	VM_BYTECODE, // as VM_CODE, with a longer id and a shorter offset
	VM_MARK,     // the index of a fixed name, and the address of generated code or 0
	VM_UNKNOWN,  // the code is gone, makes no sense, or may have been replaced
	VM_SCOPE,    // in a final stack: a hash of the function, the line and the inlined calls
};

#define VM_VALUE_BITS 57
#define VM_PLACE_BITS 31
#define VM_BYTECODE_BITS 16
#define VM_NO_BYTECODE ((1U << VM_BYTECODE_BITS) - 1)
#define VM_ADDRESS_BITS 48
// A VM_ADDRESS may have a tag above the address, and flags above that. Flags change no name.
#define VM_TAGGED_BITS 52

static inline __u64 vm_low_bits(__u64 value, int bits)
{
	return value & ((1ULL << bits) - 1);
}

static inline __u64 vm_frame(enum runtime_index runtime, enum vm_frame_type type, __u64 value)
{
	return runtime_frame(runtime,
			     (__u64)type << VM_VALUE_BITS | vm_low_bits(value, VM_VALUE_BITS));
}

static inline enum vm_frame_type vm_frame_type(__u64 frame)
{
	return (frame & FRAME_VALUE_MASK) >> VM_VALUE_BITS;
}

static inline bool vm_frame_is(__u64 frame, enum runtime_index runtime, enum vm_frame_type type)
{
	return frame_runtime(frame) == runtime && vm_frame_type(frame) == type;
}

// Of a VM_CODE or a VM_STUB.
static inline __u32 vm_frame_place(__u64 frame)
{
	return vm_low_bits(frame, VM_PLACE_BITS);
}

// Where in its code the frame is.
static inline __u32 vm_frame_offset(__u64 frame)
{
	if (vm_frame_type(frame) == VM_STUB)
		return vm_low_bits(frame, VM_VALUE_BITS) >> VM_PLACE_BITS;
	return vm_frame_type(frame) == VM_BYTECODE ? frame & VM_NO_BYTECODE : vm_frame_place(frame);
}

// A frame, with the VM_ADDRESS before it or 0.
struct vm_site {
	__u64 frame;
	__u64 address;
};

// For going through a stack from its leaf. All zeros for a frame that is not that runtime's.
static inline struct vm_site vm_next_site(struct vm_site last, __u64 frame,
					  enum runtime_index runtime)
{
	if (frame_runtime(frame) != runtime)
		return (struct vm_site){ 0 };
	return (struct vm_site){ frame, vm_frame_type(last.frame) == VM_ADDRESS ? last.frame : 0 };
}

// The same for all sites in one piece of code. 0 for a frame that is in none.
static inline __u64 vm_code_key(struct vm_site site)
{
	enum vm_frame_type type = vm_frame_type(site.frame);
	int shift = type == VM_STUB ? VM_PLACE_BITS : 0;

	if (!site.frame || (type != VM_CODE && type != VM_STUB && type != VM_BYTECODE))
		return 0;
	return mix(mix(0, site.frame - ((__u64)vm_frame_offset(site.frame) << shift)),
		   vm_low_bits(site.address, VM_TAGGED_BITS)) |
	       1;
}
