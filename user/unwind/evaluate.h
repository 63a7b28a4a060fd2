// Evaluating the locations of a full rule, over registers and a copy of the stack.
#pragma once

#include "include/probed_returns.h"
#include "include/sample.h"
#include "unwind/frame_rule.h"

struct stack_copy {
	const struct stack_page_record *pages; // sorted by address
	size_t page_count;
	bool was_cut; // because the ring was full
	struct copy_range range;
};

struct evaluation {
	const struct stack_copy *stack;
	const struct registers *registers;
	const struct frame_rule *rule;
	const __u64 *cfa; // null while the CFA itself is evaluated
};

// Null if the thread has met no probe.
const struct probed_returns *stack_copy_probed_returns(const struct stack_copy *stack);

// Both return END_COMPLETE, or why there is no value.
enum stack_end stack_copy_read(const struct stack_copy *stack, void *to, size_t size,
			       uint64_t address);
enum stack_end evaluate_location(const struct evaluation *in,
				 const struct register_location *location, __u64 *value);
