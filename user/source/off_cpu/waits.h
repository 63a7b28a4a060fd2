// Joins waits to their user stacks (see records.h), which may come before or after them, and has
// the capture count them.
#pragma once

#include "source/off_cpu/records.h"
#include "source/source.h"

// All zeros but for `host` is a start.
struct waits {
	const struct source_host *host;
	bool user_only; // a wait that has no user stack is left out
	// Set it once the same wait or stack may come twice, or a wait after its stack was used.
	bool expects_repeats;
	uint64_t window_start_ns;
	struct hashmap joins;	// by wait id
	struct hashmap wakers;	// stacks that no wait has used yet, or the waits for one, by its id
	struct hashmap counted; // up to when, for the waits that may come again
};

void waits_free(struct waits *waits);

// One that goes on may come again, and then counts only for what is new.
void waits_add(struct waits *waits, const struct wait_record *record);
void waits_add_stack(struct waits *waits, const struct sample *stack);
// That many more stacks will come for the wait than was thought. The first of them is used.
void waits_expect_stacks(struct waits *waits, __u64 wait_id, int more);
// Counts the waits whose waker's stack has not come, and at the last those whose own never did.
void waits_flush(struct waits *waits, bool is_last);
