// The state of the kernel's walk of one user stack.
#pragma once

#include <stdbool.h>

#include "include/rules.h"

// A register that is read from its slot only if a rule needs it, which few do.
struct lazy_register {
	__u64 word;
	enum {
		LAZY_UNKNOWN,
		LAZY_VALUE,
		LAZY_IN_SLOT
	} holds;
};

// A read of user memory costs about the same for one word as for the next few frames.
#define STACK_WINDOW_WORDS 64

struct stack_window {
	__u64 start;
	__u64 bytes;
	__u64 words[STACK_WINDOW_WORDS];
};

struct walk {
	__u64 pc;
	__u64 sp;
	struct lazy_register fp;
	struct lazy_register aux;
	struct table_mapping mapping; // the last one used
	__u32 first_mapping;
	__u32 mapping_count;
	bool table_is_partial;
	bool pc_is_return;
	bool guessed;	     // the last step followed the frame pointer without a rule
	bool restart;	     // the copy has to start from the leaf
	bool is_interrupted; // this is the leaf, or a frame that a signal interrupted
	// Of the last such frame. Those that are known have kept their values since.
	struct registers interrupted;
	struct stack_window window;
};
