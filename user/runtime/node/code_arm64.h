// What V8's code looks like on arm64.
#pragma once

#include "runtime/node/walk.h"

#define NODE_REGISTER_FUNCTION 1
#define NODE_REGISTER_OFFSET 19
#define NODE_REGISTER_BYTECODE 20

#define NODE_PUSH_LINK 0xa9bf7bfd // stp fp, lr, [sp, #-16]!
#define NODE_POP_LINK 0xa8c17bfd  // ldp fp, lr, [sp], #16
#define NODE_RETURN 0xd65f03c0
#define NODE_WORDS_BEFORE 12

// Only code that was interrupted still has its return address in the link register.
STEP_INLINE void node_find_return(struct node_walk *walk, struct native_walk *native, __u64 bytes)
{
	walk->pushed_bytes = bytes;
	walk->return_addr =
		native->pc_is_return ? 0 : vm_register(native, REGISTER_RA) & native->address_mask;
}

// The interpreter's entry builds a frame, and still has that frame's return address in the
// register.
STEP_INLINE void node_find_builtins_return(struct node_walk *walk, struct native_walk *native)
{
	node_find_return(walk, native, 0);
	vm_read_stack(native, &walk->link[1],
		      native->registers.values[REGISTER_FP] + sizeof(__u64));
	if ((walk->link[1] & native->address_mask) == walk->return_addr)
		walk->return_addr = 0;
}

// Baseline code starts by pushing the link, and setting the frame pointer.
STEP_INLINE bool node_is_entering_baseline(const struct node_walk *walk,
					   const struct native_walk *native)
{
	return native->registers.pc - walk->reader.start < 2 * sizeof(__u32);
}

// Whether the code that was found last is interrupted where it has no frame. It then sets the
// walk's return address. Checks may come before the prologue, and arguments are dropped after the
// frame.
STEP_FUNCTION int node_is_unbuilt(struct node_walk *walk, struct native_walk *native)
{
	if (!walk || !native ||
	    node_read(&walk->reader, &walk->code, sizeof(walk->code),
		      native->registers.pc - NODE_WORDS_BEFORE * sizeof(__u32)))
		return false;
	bool is_near_start = native->registers.pc - walk->reader.start < NODE_PROLOGUE_BYTES / 2;
	const __u32 *code = walk->code.words + NODE_WORDS_BEFORE;

	node_find_return(walk, native, 0);
#pragma GCC unroll 16
	for (int i = -1; i < 15; i++) {
		if (is_near_start && code[i] == NODE_PUSH_LINK)
			return true;
	}
#pragma GCC unroll 16
	for (int i = -1; i >= -NODE_WORDS_BEFORE; i--) {
		if (code[i] == NODE_POP_LINK || code[i] == NODE_RETURN)
			return code[i] == NODE_POP_LINK;
	}
	return false;
}
