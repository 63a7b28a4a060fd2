// The walk of a copied stack. bpf/walk.h is its counterpart in the kernel.
#pragma once

#include "include/native_walk.h"
#include "unwind/evaluate.h"

// The code of the sampled process, as it was at the time of the sample.
struct code_source {
	// The frame at a look-up address. 0 if no code is there, and `*why` then ends the stack.
	__u64 (*find_frame)(void *context, __u64 process_addr, enum stack_end *why);
	// The rule of a FRAME_FILE, or NULL if it is not at hand yet.
	const struct frame_rule *(*find_rule)(void *context, __u64 frame);
	void *context;
	// Optional. Whether a language runtime steps through the code there, so that the walk
	// stops.
	bool (*is_stepped)(void *context, __u64 process_addr);
	bool yields_ruleless; // it also stops at each frame without a sure rule
};

struct stack_walk {
	struct native_walk native;
	const struct stack_copy *stack; // during stack_walk_finish()
	enum stack_end end;
	bool is_for_runtime; // it has stopped at a frame that a language runtime steps through
	__u32 frame_count;
	__u64 frames[MAX_USER_FRAMES];
};

// Resumes the walk where the kernel left it. The caller fills in the frames so far.
void stack_walk_start(struct stack_walk *walk, const struct sample_record *record);
// Returns false if a rule is missing, or at code that a runtime steps through. It can then be
// called again.
bool stack_walk_finish(struct stack_walk *walk, const struct stack_copy *stack,
		       struct code_source code);
