// What HotSpot's instructions say of a frame that is not in its usual state, on arm64.
#pragma once

#include "runtime/jvm/walk.h"

// The interpreter's registers.
#define JVM_REGISTER_METHOD 12
#define JVM_REGISTER_BYTECODE 22
#define JVM_CALL_PUSHES_BYTES 0

#define ARM64_RET 0xd65f03c0
#define ARM64_MOV_SP_FP 0x910003bf
#define ARM64_POP_LINK 0xa8c17bfd // ldp x29, x30, [sp], #16
#define ARM64_WORDS_BEFORE (JVM_CODE_BEFORE / 4)
#define ARM64_WORDS_AFTER (JVM_CODE_AFTER / 4)

// What an instruction adds to the stack pointer.
STEP_FUNCTION int arm64_sp_change(__u32 word)
{
	if ((word >> 5 & 31) != REGISTER_SP)
		return 0;
	// add sp, sp, #N and sub sp, sp, #N
	if ((word & 0xbf80001f) == 0x9100001f) {
		int constant = (int)(word >> 10 & 0xfff) << (word >> 22 & 1 ? 12 : 0);

		return word >> 30 & 1 ? -constant : constant;
	}
	// ldp and stp that write their address back, of x or d registers and of q registers
	if ((word & 0x3a800000) == 0x28800000)
		return ((__s32)(word << 10) >> 25) * ((word & 0x84000000) == 0x84000000 ? 16 : 8);
	// ldr and str that do
	return (word & 0x3b200400) == 0x38000400 ? (__s32)(word << 11) >> 23 : 0;
}

// ldp or stp of x29 and x30, at the stack pointer.
STEP_INLINE bool arm64_moves_link(__u32 word)
{
	return (word & 0xfe007fff) == 0xa8007bfd;
}

// Corrects the walk's shape, which is that of a whole frame. `prologue_left` is the distance from
// the pc to where the frame is whole, if it is not yet. It follows the code from the pc, to the end
// of the prologue or to the first jump.
STEP_FUNCTION int jvm_examine_code(struct jvm_walk *walk, int is_interrupted, __s64 prologue_left)
{
	if (!walk)
		return 0;
	struct jvm_shape *shape = &walk->shape;
	bool has_left = walk->code.words[ARM64_WORDS_BEFORE - 1] == ARM64_POP_LINK;

	shape->pushed_bytes = 0;
	shape->has_saved_return = prologue_left > 0;
	for (int i = 0; i < ARM64_WORDS_AFTER && (prologue_left <= 0 || 4L * i < prologue_left);
	     i++) {
		__u32 word = walk->code.words[ARM64_WORDS_BEFORE + i];

		if (prologue_left <= 0 && word == ARM64_RET) {
			shape->bytes = shape->pushed_bytes;
			shape->pushed_bytes = 0;
			shape->has_saved_fp = shape->has_saved_return;
			return 0;
		}
		// b, br, and the `leave` of a native method's wrapper.
		if (prologue_left <= 0 &&
		    (word >> 26 == 5 || word >> 10 == 0xd61f0000 >> 10 || word == ARM64_MOV_SP_FP))
			break;
		shape->pushed_bytes += arm64_sp_change(word);
		if (arm64_moves_link(word))
			shape->has_saved_return = word >> 22 & 1;
	}
	// What a prologue has yet to push is negative.
	if (prologue_left > 0)
		shape->bytes += shape->pushed_bytes;
	else if (is_interrupted && has_left)
		*shape = (struct jvm_shape){ 0 };
	else
		shape->has_saved_return = true;
	shape->has_saved_fp = shape->has_saved_return;
	return 0;
}

STEP_INLINE __u64 jvm_return_of_leaf(struct native_walk *native)
{
	return vm_register(native, REGISTER_RA);
}

// Of a call whose frame has not been built.
STEP_INLINE __u64 jvm_pending_return(struct jvm_walk *walk __attribute__((unused)),
				     struct native_walk *native)
{
	return jvm_return_of_leaf(native);
}

// A stub's return address stays in the link register until it calls something itself.
STEP_FUNCTION int jvm_leave_stub(struct jvm_walk *walk, struct native_walk *native)
{
	if (!walk || !native)
		return END_NO_UNWIND_INFO;
	__u64 link = vm_register(native, REGISTER_RA) & native->address_mask;
	bool has_called = native->pc_is_return ||
			  link - walk->reader.blob <
				  (__u64)jvm_get(&walk->reader, walk->reader.layout.blob_size);

	if (has_called || !jvm_is_code(&walk->reader.layout, link) ||
	    (jvm_return_by_fp(native) & native->address_mask) == link)
		return jvm_leave_by_fp(walk, native);
	walk->shape = (struct jvm_shape){ 0 };
	return jvm_leave(walk, native, 0);
}

// Whether an adapter has yet to put the caller's stack pointer into its register: `mov xN, sp`.
STEP_INLINE bool jvm_will_set_sender_sp(struct jvm_walk *walk, __u64 bytes_left)
{
	for (__u64 i = 0; i < ARM64_WORDS_AFTER && 4 * i < bytes_left; i++) {
		if (walk->code.words[ARM64_WORDS_BEFORE + i] ==
		    (0x910003e0 | walk->reader.layout.sender_sp_register))
			return true;
	}
	return false;
}

// Whether the frame pointer is still the caller's, in the interpreter's code that builds frames.
STEP_INLINE bool jvm_is_entering(struct jvm_walk *walk, struct native_walk *native)
{
	const struct jvm_layout *layout = &walk->reader.layout;
	__u64 link = vm_register(native, REGISTER_RA);
	__u64 fp = vm_register(native, REGISTER_FP);
	__u64 method = 0;

	if (!jvm_is_code(layout, link) || jvm_is_in(layout, layout->method_entries, link))
		return false;
	native_read_word(native, &method, fp - JVM_METHOD_SLOT * sizeof(__u64));
	return jvm_return_by_fp(native) != link ||
	       method != vm_register(native, JVM_REGISTER_METHOD);
}

// Whether the frame pointer is the caller's again, in the interpreter's code that removes frames.
// The caller's registers are then in `caller`, or 0 if they are not known. Its stack pointer is
// known only at the `ret`, but an interpreted caller needs none.
STEP_INLINE bool jvm_has_returned(struct jvm_walk *walk, struct native_walk *native,
				  struct jvm_caller *caller)
{
	const struct jvm_layout *layout = &walk->reader.layout;
	const __u32 *code = walk->code.words + ARM64_WORDS_BEFORE;
	__u64 link = vm_register(native, REGISTER_RA);

	jvm_read_code(walk, native->registers.pc);
	for (int i = 1; i <= ARM64_WORDS_BEFORE && code[-i] != ARM64_RET; i++) {
		if (code[-i] != ARM64_POP_LINK)
			continue;
		if (code[0] == ARM64_RET || jvm_is_in(layout, layout->interpreter, link))
			*caller =
				(struct jvm_caller){ link, native->registers.values[REGISTER_SP] };
		return true;
	}
	return false;
}

// A return barrier begins by loading the stack pointer from the thread:
// `ldr x8, [x28, #N]; mov sp, x8`.
STEP_INLINE bool jvm_is_return_barrier(const struct jvm_walk *walk)
{
	const __u32 *code = walk->code.words + ARM64_WORDS_BEFORE;

	return (code[0] & 0xffc003ff) == 0xf9400388 && code[1] == 0x9100011f;
}
