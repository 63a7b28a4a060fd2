// What V8's code looks like on x86-64.
#pragma once

#include "runtime/node/walk.h"

#define NODE_REGISTER_FUNCTION 5  // rdi
#define NODE_REGISTER_OFFSET 9	  // r9
#define NODE_REGISTER_BYTECODE 12 // r12

#define NODE_BUILD_FRAME 0xe5894855 // push rbp; mov rbp, rsp

// For code that has pushed so much, besides its return address.
STEP_INLINE void node_find_return(struct node_walk *walk, struct native_walk *native, __u64 bytes)
{
	walk->pushed_bytes = bytes + sizeof(__u64);
	vm_read_stack(native, &walk->return_addr, native->registers.values[REGISTER_SP] + bytes);
}

STEP_INLINE void node_find_builtins_return(struct node_walk *walk, struct native_walk *native)
{
	node_find_return(walk, native,
			 native->tentative_bytes ? native->tentative_bytes - sizeof(__u64) : 0);
}

// Baseline code starts with two moves, and the call of the builtin that builds its frame.
STEP_INLINE bool node_is_entering_baseline(const struct node_walk *walk,
					   const struct native_walk *native)
{
	__u64 offset = native->registers.pc - walk->reader.start;

	return native->pc_is_return ? walk->callee_built_nothing && offset <= 22 : offset <= 15;
}

// After `pop rbp` a function drops its arguments:
//
//   cmp rcx, N; jg more; ret N; more: pop r10; lea rsp, [rsp + rcx * 8]; push r10; ret
STEP_FUNCTION int node_is_in_epilogue(struct node_walk *walk, struct native_walk *native)
{
	if (!walk || !native || node_read(&walk->reader, &walk->code, 16, native->registers.pc))
		return false;
	const __u8 *code = walk->code.bytes;

	if ((code[0] & 0xfe) == 0x48 && code[1] == 0x8d && code[2] == 0x24)
		code += 4;
	if (code[0] == 0x41 && (code[1] & 0xf8) == 0x50 && code[2] == 0xc3) {
		walk->pushed_bytes = 0;
		walk->return_addr = vm_register(native, 8 + code[1] % 8);
		return true;
	}
	node_find_return(walk, native, 0);
	code = walk->code.bytes;
	if (code[0] == 0x41 && (code[1] & 0xf8) == 0x58)
		return code[3] == 0x8d && code[4] == 0x24;
	if ((code[0] & 0xfe) == 0x48 && code[1] == 0x83 && code[2] >= 0xf8)
		code += 4;
	if (code[0] == 0x7f && code[1] == 3)
		return code[2] == 0xc2;
	if (code[0] == 0x0f && code[1] == 0x8f && code[2] == 3 && !code[3])
		return code[6] == 0xc2;
	return (walk->code.bytes[0] & 0xfe) == 0xc2;
}

// Whether the code that was found last is interrupted where it has no frame. It then sets the
// walk's return address. Checks may come before the prologue.
STEP_FUNCTION int node_is_unbuilt(struct node_walk *walk, struct native_walk *native)
{
	if (!walk || !native)
		return false;
	__u64 offset = native->registers.pc - walk->reader.start;
	__u64 is_ahead = 0;
	__u32 window = 0;

	if (offset >= NODE_PROLOGUE_BYTES ||
	    node_read(&walk->reader, &walk->code, sizeof(walk->code), native->registers.pc - 1))
		return node_is_in_epilogue(walk, native);
	if (walk->code.words[0] == NODE_BUILD_FRAME) {
		node_find_return(walk, native, sizeof(__u64));
		return true;
	}
	// Further on, such bytes may start the next function, or a frame within this one.
#pragma GCC unroll 64
	for (int i = 0; i < NODE_PROLOGUE_BYTES / 2; i++) {
		window = window >> 8 | (__u32)walk->code.bytes[i] << 24;
		is_ahead |= (__u64)(window ^ NODE_BUILD_FRAME) - 1;
		OPAQUE(is_ahead);
	}
	if (!(is_ahead >> 63))
		return node_is_in_epilogue(walk, native);
	node_find_return(walk, native, 0);
	return true;
}
