// The state of a walk through a JVM's code, and the moves that all kinds of frame are made of.
#pragma once

#include "runtime/jvm/objects.h"
#include "runtime/vm/walk.h"

#define JVM_CODE_BEFORE 16
#define JVM_CODE_AFTER 240
// The return address, and the caller's frame pointer below it.
#define JVM_LINK_BYTES 16
#define JVM_MAX_STUB_FRAME_BYTES 4096

// Where a compiled frame has got to in building itself, or in taking itself down.
struct jvm_shape {
	__s64 bytes;	       // from the stack pointer to the caller's
	__s64 pushed_bytes;    // more, that a slow path seems to have pushed for the time being
	bool has_saved_fp;     // else the caller's frame pointer is in its register
	bool has_saved_return; // else the return address is in the link register
};

// Of an interpreted frame, in words below its frame pointer.
#define JVM_SENDER_SP_SLOT 1
#define JVM_METHOD_SLOT 3

struct jvm_caller {
	__u64 pc;
	__u64 sp;
};

struct jvm_walk {
	struct jvm_reader reader;
	// A frame that called a Java method has its usual size. Any other needs a look at its code.
	bool callee_is_java;
	struct jvm_shape shape;
	__u64 frames[2]; // what the last step found; 0 where it found less
	__u64 slots[5];	 // words of the stack, for which the BPF stack has no room
	union {
		__u8 bytes[JVM_CODE_BEFORE + JVM_CODE_AFTER];
		__u32 words[(JVM_CODE_BEFORE + JVM_CODE_AFTER) / 4];
	} code; // around the pc
};

STEP_INLINE void jvm_read_code(struct jvm_walk *walk, __u64 pc)
{
	if (jvm_read(&walk->reader, &walk->code, sizeof(walk->code), pc - JVM_CODE_BEFORE))
		__builtin_memset(&walk->code, 0, sizeof(walk->code));
}

STEP_INLINE bool jvm_returns_to_code(const struct jvm_walk *walk, const struct native_walk *native,
				     __u64 return_addr)
{
	return jvm_is_code(&walk->reader.layout, MAY_SIGN_RETURN_ADDRESSES
							 ? return_addr & native->address_mask
							 : return_addr);
}

// Leaves a frame of the walk's shape, which is `bytes` long, for a caller in the code cache.
STEP_FUNCTION int jvm_leave(struct jvm_walk *walk, struct native_walk *native, __s64 bytes)
{
	if (!walk || !native || bytes < native->pc_is_return)
		return END_NO_PROGRESS;
	__u64 sp = native->registers.values[REGISTER_SP] + bytes;
	__u64 return_addr = 0;
	__u64 fp = 0;
	int failure =
		walk->shape.has_saved_fp ? vm_read_stack(native, &fp, sp - JVM_LINK_BYTES) : 0;

	if (walk->shape.has_saved_return)
		failure = failure ?: vm_read_stack(native, &return_addr, sp - sizeof(__u64));
	else
		return_addr = vm_register(native, REGISTER_RA);
	if (failure || !jvm_returns_to_code(walk, native, return_addr))
		return failure ?: END_BAD_RETURN_ADDRESS;
	return vm_enter_caller(native, return_addr, sp,
			       walk->shape.has_saved_fp ? fp : vm_register(native, REGISTER_FP));
}

// The return address of a stub's frame, if the frame pointer may be that frame's. Otherwise 0.
STEP_INLINE __u64 jvm_return_by_fp(struct native_walk *native)
{
	__u64 fp = vm_register(native, REGISTER_FP);
	__u64 return_addr = 0;

	if (fp - native->registers.values[REGISTER_SP] < JVM_MAX_STUB_FRAME_BYTES)
		native_read_word(native, &return_addr, fp + sizeof(__u64));
	return return_addr;
}

STEP_FUNCTION int jvm_leave_by_fp(struct jvm_walk *walk, struct native_walk *native)
{
	if (!walk || !native || !jvm_return_by_fp(native))
		return END_NO_UNWIND_INFO;
	walk->shape = (struct jvm_shape){ .has_saved_fp = true, .has_saved_return = true };
	return jvm_leave(walk, native,
			 (__s64)(vm_register(native, REGISTER_FP) + JVM_LINK_BYTES -
				 native->registers.values[REGISTER_SP]));
}
