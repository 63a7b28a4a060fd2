// Following a rule's recipes, over registers and a copy of the stack.
#pragma once

#include "include/sample.h"
#include "unwind/frame_rule.h"

struct stack_copy {
	const struct stack_page_record *pages; // sorted by address
	size_t page_count;
	bool was_cut; // for want of room
};

struct evaluation {
	const struct stack_copy *stack;
	const struct registers *registers;
	const struct frame_rule *rule;
	bool has_cfa;
	uint64_t cfa;
};

// Both return END_COMPLETE, or why there is no value.
enum stack_end stack_copy_read(const struct stack_copy *stack, uint64_t address, __u64 *word);
enum stack_end evaluate_recipe(const struct evaluation *in, const struct recipe *recipe,
			       __u64 *value);
