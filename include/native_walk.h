// The state of a walk of native frames, which include/native_step.h advances.
#pragma once

#include <stdbool.h>

#include "include/registers.h"

// In BPF, reading one word of user memory costs about as much as reading the next few frames.
#define READ_AHEAD_WORDS 64

struct read_ahead {
	__u64 start;
	__u64 bytes;
	__u64 words[READ_AHEAD_WORDS];
};

struct native_walk {
	struct registers registers; // of the current frame
	// A REGISTER_BIT for each whose value is still the address at which it was saved, whatever
	// `known` says. Few rules need such a register, so it is read only then.
	__u64 unread;
	__u64 address_mask; // the bits that addresses in processes use
	bool pc_is_return;  // else the frame was interrupted at the pc, as the leaf is
	bool guessed;	    // the last step followed the frame pointer without a rule
	// For a runtime that takes over: how far above the stack pointer a tentative rule puts the
	// caller's, or 0.
	__u32 tentative_bytes;
	struct read_ahead ahead;
};

// A return address is one past its call, and may belong to the next function.
STEP_INLINE __u64 native_lookup_addr(const struct native_walk *walk)
{
	return walk->registers.pc - walk->pc_is_return;
}
