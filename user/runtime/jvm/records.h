// What the kernel and user space share about a HotSpot JVM: its layout, and the form of its frames.
#pragma once

#include <stdbool.h>

#include "include/runtimes.h"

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

// Code is freed and its memory reused, so a frame says which code it meant, and not only where.
enum jvm_frame_type {
	JVM_COMPILED, // the nmethod's compile id, and the look-up address in the code cache
	JVM_STUB,     // the look-up address in the blob, and the blob's place in the code cache
	// An interpreted frame takes two words.
	JVM_METHOD,   // the method's address
	JVM_BYTECODE, // a hash of that address and its names, and the index of the bytecode

	JVM_UNMOUNTED, // stands for a virtual thread's older frames, which are still in the heap
	JVM_UNKNOWN,   // the code is gone, makes no sense, or may have been replaced
	JVM_SCOPE,     // in a final stack: a hash of the method, the line and the inlined calls
};

#define JVM_VALUE_BITS 57
#define JVM_PLACE_BITS 31
#define JVM_BYTECODE_BITS 16
#define JVM_NO_BYTECODE ((1U << JVM_BYTECODE_BITS) - 1)

static inline __u64 jvm_frame(enum jvm_frame_type type, __u64 value)
{
	return runtime_frame(RUNTIME_jvm, (__u64)type << JVM_VALUE_BITS |
						  (value & ((1ULL << JVM_VALUE_BITS) - 1)));
}

static inline enum jvm_frame_type jvm_frame_type(__u64 frame)
{
	return (frame & FRAME_VALUE_MASK) >> JVM_VALUE_BITS;
}

static inline __u64 jvm_frame_value(__u64 frame)
{
	return frame & ((1ULL << JVM_VALUE_BITS) - 1);
}

// Of a JVM_COMPILED or a JVM_STUB.
static inline __u32 jvm_frame_place(__u64 frame)
{
	return frame & ((1ULL << JVM_PLACE_BITS) - 1);
}

// The same for all frames in one nmethod, one stub's blob or one interpreted method. 0 for others.
static inline __u64 jvm_code_key(__u64 frame)
{
	switch (jvm_frame_type(frame)) {
	case JVM_COMPILED:
		return frame - jvm_frame_place(frame);
	case JVM_STUB:
		return jvm_frame(JVM_STUB, jvm_frame_place(frame));
	case JVM_BYTECODE:
		return frame | JVM_NO_BYTECODE;
	default:
		return 0;
	}
}

// Where in that code the frame is: in the code cache, in the blob, or among the bytecodes.
static inline __u32 jvm_frame_offset(__u64 frame)
{
	if (jvm_frame_type(frame) == JVM_STUB)
		return jvm_frame_value(frame) >> JVM_PLACE_BITS;
	return jvm_frame_type(frame) == JVM_BYTECODE ? frame & JVM_NO_BYTECODE
						     : jvm_frame_place(frame);
}
