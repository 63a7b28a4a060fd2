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

// How to get past the code that an interpreter generates, which keeps no frame pointer. Its frames
// are all of nearly one size, and only the interpreter calls it. So its return address is the first
// address in the interpreter's code among a few words.
struct generated_rule {
	__u64 code_start;
	__u32 code_bytes;
	__u8 first_word;  // of those, from the stack pointer
	__u8 only_calls;  // the code does nothing else, so a leaf in generated code is some other
	__u8 tries;	  // how many there are; 0 if there is no such rule
	__u8 fp_distance; // from the caller's saved frame pointer up to that; 0 if it is not saved
};

#define MAX_GENERATED_TRIES 16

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
	struct generated_rule generated;
	struct read_ahead ahead;
};

// A return address is one past its call, and may belong to the next function.
STEP_INLINE __u64 native_lookup_addr(const struct native_walk *walk)
{
	return walk->registers.pc - walk->pc_is_return;
}
