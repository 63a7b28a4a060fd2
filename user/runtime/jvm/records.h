// What the kernel and user space share about a HotSpot JVM: its layout, and the form of its frames.
#pragma once

#include "runtime/vm/frames.h"

// No field that sonde reads lies further into its object.
#define JVM_OBJECT_WORDS 64
#define JVM_MAX_HEAPS 4
#define JVM_MAX_CODE_BYTES (1ULL << 31)

// A field of a C++ object, as the shifts that take it out of one of the object's words.
struct jvm_field {
	__u8 word;
	__u8 left;
	__u8 right; // 0 for a field of 64 bits
	__u8 exists;
};

// Of offsets in the code cache.
struct jvm_range {
	__u32 start;
	__u32 end;
};

// The code cache is one stretch of addresses, which up to four heaps divide among them. A heap
// hands out blocks of segments, and its map has a byte for each segment that leads to the block.
struct jvm_heap {
	__u64 segment_map;
	__u64 start; // in the code cache; the heaps are in that order
};

// All that a walk needs. It comes from the JVM's own tables (see runtime/jvm/attach.c).
struct jvm_layout {
	__u64 code_start;
	__u64 code_bytes;
	struct jvm_heap heaps[JVM_MAX_HEAPS];
	__u64 symbol_mask; // the bits of a symbol's first word that never change

	struct jvm_range interpreter;
	struct jvm_range method_entries; // the interpreter's code that builds frames
	struct jvm_range returns;	 // and that of the bytecodes that remove them
	// Native code calls Java through the call stub. This is the part that has a frame pointer.
	struct jvm_range call_stub;
	__u32 call_stub_return;

	// A block holds a blob of code. A compiled method's blob is an nmethod. These fields count
	// from the start of the block.
	struct jvm_field is_used;
	struct jvm_field blob_name;
	struct jvm_field blob_size;
	struct jvm_field header_size;
	struct jvm_field code;
	struct jvm_field frame_words;
	struct jvm_field frame_complete;
	struct jvm_field compile_id;
	struct jvm_field deopt_handlers[2];
	struct jvm_field original_pc_slot;

	// The way from a method to its names.
	struct jvm_field const_method;
	struct jvm_field constants;
	struct jvm_field bytecode_size;
	struct jvm_field name_index;
	struct jvm_field holder;
	struct jvm_field class_name;
	struct jvm_field symbol_length;

	// The sizes of types.
	__u16 nmethod_bytes;
	__u16 const_method_bytes;
	__u16 constant_pool_bytes;
	__u16 continuation_entry_bytes;
	__u8 block_header_bytes;
	__u8 symbol_header_bytes;

	__u8 segment_shift;
	__u8 bytecode_slot;	 // of an interpreted frame, in words below its frame pointer
	__u8 sender_sp_register; // has the caller's stack pointer as the interpreter is entered
};

_Static_assert(sizeof(struct jvm_layout) <= sizeof(((struct stepped_process *)0)->data),
	       "the layout does not fit the kernel's map");

static inline bool jvm_is_code(const struct jvm_layout *layout, __u64 address)
{
	return address - layout->code_start < layout->code_bytes;
}

// A compiled frame is a VM_CODE: the nmethod's compile id, and the look-up address in the code
// cache. A VM_STUB has the look-up address in its blob, and the blob's place in the code cache. An
// interpreted frame takes two words: the method's address, and a VM_BYTECODE whose id is a hash of
// that address and its names.
static inline __u64 jvm_frame(enum vm_frame_type type, __u64 value)
{
	return vm_frame(RUNTIME_jvm, type, value);
}

// Stands for a virtual thread's older frames, which are still in the heap.
static inline __u64 jvm_unmounted_frame(void)
{
	return jvm_frame(VM_MARK, 0);
}
