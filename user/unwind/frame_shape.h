// The shape of a frame just before an instruction, as far as the code so far tells it.
#pragma once

#include "unwind/frame_rule.h"
#include "unwind/instruction.h"

#define UNKNOWN_HEIGHT INT32_MIN

// A copy of the stack pointer. Code that realigns its stack without a frame pointer keeps one, in a
// register or in the realigned frame.
struct anchor {
	int32_t height;
	int32_t slot; // from the stack pointer
	uint8_t number;
	bool is_in_register;
	bool is_in_slot;
	bool is_near_fp; // the frame pointer finds the slot, wherever the stack pointer goes
	int32_t slot_from_fp;
};

// A height is a distance in bytes below the stack pointer at the entry. All zeros is a function's
// entry.
struct frame_shape {
	int32_t height;		  // of the stack pointer
	int32_t fp_height;	  // of the frame pointer, or 0 if there is none
	bool is_root;		  // the thread's first frame, which has no return address
	bool keeps_slot_below_sp; // as Go does on arm64
	struct anchor anchor;
	// By register: the height at which it is saved, 0 if it is unchanged, or UNKNOWN_HEIGHT.
	int32_t saved[REGISTER_COUNT];
};

// Moves on past an instruction. False if that makes no sense in this frame.
bool frame_shape_apply(struct frame_shape *shape, const struct instruction *instruction);
// Whether the rule of `a` also serves a path that comes to the same instruction with `b`.
bool frame_shapes_agree(const struct frame_shape *a, const struct frame_shape *b);
// Whether a compiler would make a call from it.
bool frame_shape_suits_call(const struct frame_shape *shape);
// Whether it is as at the entry, with nothing left to restore.
bool frame_shape_is_empty(const struct frame_shape *shape);
// Whether only the anchor tells where the frame is.
bool frame_shape_is_anchored(const struct frame_shape *shape);
void frame_shape_rule(const struct frame_shape *shape, struct frame_rule *rule);
