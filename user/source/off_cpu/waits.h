// Joins waits to their user stacks (see records.h), which may come before or after them, and has
// the capture count them.
#pragma once

#include "source/off_cpu/records.h"
#include "source/source.h"

// By enum wait_state.
extern const struct sample_label wait_labels[];

// All zeros but for `host` is a start.
struct waits {
	const struct source_host *host;
	bool user_only; // a wait that has no user stack is left out
	// Set it once the same wait or stack may come twice, or a wait after its stack was used.
	bool expects_repeats;
	struct hashmap joins; // by wait id
	struct hashmap seen;  // the set of waits that have come since repeats were expected
};

void waits_free(struct waits *waits);

void waits_add(struct waits *waits, const struct wait_record *record);
void waits_add_stack(struct waits *waits, const struct sample *stack);
// That many more stacks will come for the wait than was thought. The first of them is used.
void waits_expect_stacks(struct waits *waits, __u64 wait_id, int more);
// Counts the waits whose stack never came.
void waits_flush(struct waits *waits);
