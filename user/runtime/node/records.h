// What the kernel and user space share about V8: its layout, and the form of its frames.
#pragma once

#include "runtime/vm/frames.h"

// Sonde reads only builds whose words are 64 bits wide, so a word is a pointer with its lowest bit
// set, or an integer in the upper half.
#define NODE_POINTER_TAG 1
#define NODE_INTEGER_SHIFT 32
// No field that a step reads lies further into its object.
#define NODE_OBJECT_WORDS 16

// All that a walk needs (see runtime/node/attach.c). Fields are given by their offsets.
struct node_layout {
	// A bit for each of these types of frame.
	__u64 wasm_frames;
	__u64 entry_frames; // native code calls JavaScript through them
	__u16 wasm_function_frame;
	__u16 stub_frame;

	// The map of an object has its type.
	__u16 map_type;
	__u16 stream_type;
	__u16 bytecode_type;
	__u16 oddball_type;

	// A function is one closure. What all closures of a piece of source share is in a
	// SharedFunctionInfo, whose first field is its bytecode or its baseline code.
	__u16 function_shared;
	__u16 shared_script;
	__u16 shared_literal_id; // its number in the script
	__u16 script_id;
	__u16 bytecode_header;

	// A stream holds instructions, and its first field is the Code that describes them. Up to
	// Node 18 the two are one object.
	__u16 stream_header;
	__u16 stream_is_code;
	__u16 code_flags;
	__u16 code_size;
	__u16 code_data; // of baseline code its bytecode, of optimized code its deoptimization data
	__u16 data_shared;
	__u16 shared_is_wrapped;
	__u16 baseline_kind; // the two optimizing compilers' kinds follow it
	__u16 regexp_kind;
};

_Static_assert(sizeof(struct node_layout) <= sizeof(((struct stepped_process *)0)->data),
	       "the layout does not fit the kernel's map");

// A function's frame takes two words. The first is a VM_ADDRESS with one of these tags. The second
// is a VM_CODE, whose id tells the function from any other that has that address later.
enum node_tier {
	NODE_INTERPRETED, // the SharedFunctionInfo, and the offset in the bytecode plus one
	NODE_BASELINE,	  // the SharedFunctionInfo, and the offset in the instructions
	NODE_OPTIMIZED,	  // the start of the instructions, and the offset in them
	// The SharedFunctionInfo, where the place in the function is not known. The offset is 1 if
	// calls may have been inlined there.
	NODE_UNPLACED,
};

// A flag of an interpreted frame: the two frames before it are the interpreter's, and not just one.
#define NODE_IN_HANDLER (1ULL << VM_TAGGED_BITS)

static inline enum node_tier node_tier_of(__u64 address_frame)
{
	return vm_low_bits(address_frame, VM_TAGGED_BITS) >> VM_ADDRESS_BITS;
}

enum node_mark {
	NODE_REGEXP,
	NODE_WASM
};

static inline __u64 node_frame(enum vm_frame_type type, __u64 value)
{
	return vm_frame(RUNTIME_node, type, value);
}

static inline bool node_is_pointer(__u64 word)
{
	return word % sizeof(word) == NODE_POINTER_TAG && !(word >> VM_ADDRESS_BITS) && word >> 16;
}

static inline __s32 node_integer(__u64 word)
{
	return (__s32)(word >> NODE_INTEGER_SHIFT);
}
