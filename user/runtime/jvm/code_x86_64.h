// What HotSpot's instructions say of a frame that is not in its usual state, on x86-64.
#pragma once

#include "runtime/jvm/walk.h"

// The interpreter's registers. r13 also has the caller's stack pointer as a method is entered.
#define JVM_REGISTER_METHOD 3
#define JVM_REGISTER_BYTECODE 13
#define JVM_REGISTER_POPPED_RETURN 0
#define JVM_CALL_PUSHES_BYTES 8

#define X86_PUSH_RBP 0x55
#define X86_POP_RBP 0x5d
#define X86_RET 0xc3
#define X86_LEAVE 0xc9
// Three bytes each, with the first in the low bits.
#define X86_ADD_RSP 0xc48148 // with a constant of four bytes
#define X86_SUB_RSP 0xec8148
#define X86_SHORT_CONSTANT 0x000200 // of one byte instead
#define X86_MOV_RBP_RSP 0xec8b48
#define X86_MOV_R13_RSP 0xec8b4c
#define X86_LEA_R13 0x6c8d4c
#define X86_MOV_RSP_R11 0xe38b49
#define X86_REPNE_SCAS 0xaf48f2
#define X86_TEST_AT_R10 0x028541
#define X86_CALL_R10 0xd2ff41

STEP_INLINE __u32 x86_three(const __u8 *code)
{
	return code[0] | code[1] << 8 | code[2] << 16;
}

STEP_INLINE __s32 x86_four(const __u8 *code)
{
	return (__s32)(x86_three(code) | (__u32)code[3] << 24);
}

// How far from the pc the next three bytes are that match, but for the `ignored` bits, or -1.
STEP_FUNCTION int x86_find(struct jvm_walk *walk, __u32 wanted, __u32 ignored)
{
	__u32 three = 0;

	for (int i = 0; walk && i < JVM_CODE_AFTER - 8; i++) {
		three = three >> 8 | walk->code.bytes[JVM_CODE_BEFORE + i] << 16;
		if ((three & ~ignored) == wanted)
			return i - 2;
	}
	return -1;
}

// After `pop rbp` or `leave`, a method only polls for a safepoint or an exception, and returns.
STEP_INLINE bool x86_has_popped_frame(const __u8 *code)
{
	if (code[-1] == X86_POP_RBP)
		return x86_three(code - 5) == (X86_ADD_RSP | X86_SHORT_CONSTANT) ||
		       x86_three(code - 8) == X86_ADD_RSP || code[0] == X86_RET;
	if (code[-1] == X86_LEAVE && (x86_three(code) & ~X86_SHORT_CONSTANT) == 0x7f8149)
		return true;
	bool jumps_if = code[0] == 0x0f && code[1] >> 4 == 8;

	return code[0] == X86_RET || (jumps_if && code[6] == X86_RET) ||
	       (x86_three(code) == X86_TEST_AT_R10 && code[3] == X86_RET);
}

// The bytes that the `pop` instructions at the pc are about to take off the stack.
STEP_INLINE __s64 x86_bytes_to_pop(const __u8 *code)
{
	__s64 bytes = code[0] == 0x8f ? 8 : 0;

	for (int i = 0; i < 6 && (code[i] == 0x41 || code[i] >> 3 == 0x58 >> 3); i++) {
		if (code[i] == 0x41 && code[i + 1] >> 3 != 0x58 >> 3)
			break;
		bytes += code[i] == 0x41 ? 0 : 8;
	}
	return bytes;
}

// Corrects the walk's shape, which is that of a whole frame. `prologue_left` is the distance from
// the pc to where the frame is whole, if it is not yet.
STEP_FUNCTION int jvm_examine_code(struct jvm_walk *walk, int is_interrupted, __s64 prologue_left)
{
	if (!walk)
		return 0;
	struct jvm_shape *shape = &walk->shape;
	const __u8 *code = walk->code.bytes + JVM_CODE_BEFORE;

	if (is_interrupted && prologue_left <= 0 && x86_has_popped_frame(code)) {
		*shape = (struct jvm_shape){ .bytes = 8, .has_saved_return = true };
		return 0;
	}
	if (is_interrupted && code[0] == X86_POP_RBP) {
		shape->bytes = JVM_LINK_BYTES;
		return 0;
	}
	__u64 distance = (__u32)x86_find(walk, X86_ADD_RSP,
					 X86_SHORT_CONSTANT | (X86_ADD_RSP ^ X86_SUB_RSP));

	// C2 may take the whole frame first, and then store the frame pointer in it.
	if (prologue_left > 0 && (x86_four(code) & ~0xc00000) == 0x242c8948)
		shape->has_saved_fp = false;
	// The search of a class's interfaces borrows registers.
	shape->pushed_bytes = x86_bytes_to_pop(x86_three(code) == X86_REPNE_SCAS ? code + 3 : code);
	OPAQUE(distance);
	if (distance >= JVM_CODE_AFTER - 8)
		return 0;
	const __u8 *change = code + distance;
	bool is_short = x86_three(change) & X86_SHORT_CONSTANT;
	__s64 constant = is_short ? change[3] : x86_four(change + 3);

	// The slow paths of the collectors' barriers save registers below the frame.
	if (change[2] == X86_ADD_RSP >> 16) {
		if ((is_short ? change[4] : change[7]) != X86_POP_RBP)
			shape->pushed_bytes += constant;
	} else if ((__s64)distance < prologue_left) {
		__u64 push_distance = x86_three(change - 3) == X86_MOV_RBP_RSP ? 4 : 1;

		shape->bytes -= constant;
		shape->has_saved_fp = shape->bytes == JVM_LINK_BYTES && distance < push_distance;
		shape->bytes = shape->has_saved_fp ? JVM_LINK_BYTES : 8;
	}
	return 0;
}

// Whether the instruction before that return address calls the blob that was found last.
STEP_FUNCTION int x86_calls_blob(struct jvm_walk *walk, __u64 return_addr)
{
	if (!walk || !jvm_is_code(&walk->reader.layout, return_addr))
		return false;
	const __u8 *end = walk->code.bytes + JVM_CODE_BEFORE;
	__u64 target = 0;

	if (jvm_read(&walk->reader, walk->code.bytes, JVM_CODE_BEFORE,
		     return_addr - JVM_CODE_BEFORE))
		return false;
	if (x86_three(end - 3) == X86_CALL_R10)
		__builtin_memcpy(&target, end - 3 - sizeof(target), sizeof(target));
	else if (end[-5] == 0xe8)
		target = return_addr + x86_four(end - 4);
	return target - walk->reader.blob <
	       (__u64)jvm_get(&walk->reader, walk->reader.layout.blob_size);
}

#define X86_MAX_STUB_PUSHES 16

// Most stubs keep a frame pointer, and the others push a few registers at most. In those the frame
// pointer may be that of any older frame, so a return address counts only if it follows a call of
// this stub, or is on top of the stack.
STEP_FUNCTION int jvm_leave_stub(struct jvm_walk *walk, struct native_walk *native)
{
	if (!walk || !native)
		return END_NO_UNWIND_INFO;
	__u64 pc = native->registers.pc;
	__u64 sp = native->registers.values[REGISTER_SP];
	__u64 fp = vm_register(native, REGISTER_FP);
	__u64 *word = &walk->slots[0];

	*word = jvm_return_by_fp(native);
	if (x86_calls_blob(walk, *word))
		return jvm_leave_by_fp(walk, native);
	// The barrier at a method's entry has a word of all ones below its return address.
	if (*word == ~0ULL && !vm_read_stack(native, word, fp + JVM_LINK_BYTES) &&
	    x86_calls_blob(walk, *word) && !vm_read_stack(native, &walk->slots[1], fp))
		return vm_enter_caller(native, *word, fp + JVM_LINK_BYTES + 8, walk->slots[1]);
	walk->shape = (struct jvm_shape){ .has_saved_return = true };
	for (__s64 bytes = 0; bytes < 8L * X86_MAX_STUB_PUSHES; bytes += 8) {
		vm_read_stack(native, word, sp + bytes);
		if (x86_calls_blob(walk, *word))
			return jvm_leave(walk, native, bytes + 8);
	}
	const __u8 *code = walk->code.bytes + JVM_CODE_BEFORE;

	jvm_read_code(walk, pc);
	return jvm_leave(walk, native,
			 x86_three(code) == (X86_ADD_RSP | X86_SHORT_CONSTANT) ? code[3] + 8 : 8);
}

// Whether an adapter has yet to put the caller's stack pointer into its register.
STEP_INLINE bool jvm_will_set_sender_sp(struct jvm_walk *walk, __u64 bytes_left)
{
	return (__u32)x86_find(walk, X86_MOV_R13_RSP, 0) < bytes_left ||
	       (__u32)x86_find(walk, X86_LEA_R13, 0) < bytes_left;
}

STEP_INLINE __u64 jvm_return_of_leaf(struct native_walk *native)
{
	__u64 word = 0;

	vm_read_stack(native, &word, native->registers.values[REGISTER_SP]);
	return word;
}

// Of a call whose frame has not been built. The interpreter pops it while it makes room for locals.
STEP_INLINE __u64 jvm_pending_return(struct jvm_walk *walk, struct native_walk *native)
{
	__u64 word = jvm_return_of_leaf(native);

	return jvm_is_code(&walk->reader.layout, word)
		       ? word
		       : vm_register(native, JVM_REGISTER_POPPED_RETURN);
}

// Whether the frame pointer is still the caller's, in the interpreter's code that builds frames.
STEP_INLINE bool jvm_is_entering(struct jvm_walk *walk __attribute__((unused)),
				 struct native_walk *native)
{
	__u64 sp = native->registers.values[REGISTER_SP];

	return vm_register(native, JVM_REGISTER_BYTECODE) - sp < MAX_GUESSED_FRAME_BYTES &&
	       vm_register(native, REGISTER_FP) - sp >= JVM_LINK_BYTES;
}

// Whether the frame pointer is the caller's again, in the interpreter's code that removes frames.
// The caller's registers are then in `caller`, or 0 if they are not known.
STEP_INLINE bool jvm_has_returned(struct jvm_walk *walk, struct native_walk *native,
				  struct jvm_caller *caller)
{
	const struct jvm_layout *layout = &walk->reader.layout;
	const __u8 *code = walk->code.bytes + JVM_CODE_BEFORE;

	// A native method ends in `leave; pop rdi; mov rsp, r11; jmp rdi`.
	if (!jvm_is_in(layout, layout->returns, native->registers.pc)) {
		jvm_read_code(walk, native->registers.pc);
		if (x86_three(code + 1) == X86_MOV_RSP_R11 && code[0] == 0x5f)
			caller->pc = jvm_return_of_leaf(native);
		else if (x86_three(code) == X86_MOV_RSP_R11 || (code[0] == 0xff && code[1] == 0xe7))
			caller->pc = vm_register(native, 5);
		caller->sp = vm_register(native, 11);
		return jvm_is_code(layout, caller->pc);
	}
	// The others end in `leave; pop r13; mov rsp, rbx; jmp r13`.
	caller->sp = vm_register(native, 3);
	caller->pc = vm_register(native, 13);
	if (!jvm_is_code(layout, caller->pc))
		caller->pc = jvm_return_of_leaf(native);
	return jvm_is_code(layout, caller->pc);
}

// A return barrier begins by loading the stack pointer from the thread: `mov rsp, [r15 + N]`.
STEP_INLINE bool jvm_is_return_barrier(const struct jvm_walk *walk)
{
	return x86_three(walk->code.bytes + JVM_CODE_BEFORE) == 0xa78b49;
}
