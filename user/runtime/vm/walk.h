// What the runtimes' steps share. The kernel and the workers both compile this.
#pragma once

#include "include/native_step.h"
#include "runtime/vm/frames.h"

// 0 if it is not known.
STEP_INLINE __u64 vm_register(struct native_walk *native, __u64 number)
{
	__u64 value = 0;

	return native_load(native, number, &value) ? 0 : value;
}

// Returns 0 or why it cannot be read, and then gives 0.
STEP_FUNCTION int vm_read_stack(struct native_walk *native, __u64 *word, __u64 address)
{
	if (!native || !word)
		return END_UNREADABLE_STACK;
	*word = 0;
	return native_read_ahead(native, word, address);
}

// Generated code keeps no other register for its caller.
STEP_INLINE int vm_enter_caller(struct native_walk *native, __u64 return_addr, __u64 sp, __u64 fp)
{
	native->registers.values[REGISTER_FP] = fp;
	native->registers.known = REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_FP);
	native->unread = 0;
	native->guessed = false;
	return native_enter_caller(native, return_addr, sp, 0);
}
