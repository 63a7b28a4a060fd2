// Keeps what is known of processes' mappings within a budget.
#pragma once

#include "proc/process.h"

// `processes` has each pid's latest. While their mappings take more than `max_bytes`, those that
// have been idle longest lose them, to be listed again when next sampled. If that is not enough,
// those that have many become sparse. Every sample from before `before_ns` has been seen.
void mapping_budget_enforce(const struct hashmap *processes, size_t max_bytes, uint64_t before_ns,
			    void (*drop_table)(void *context, uint32_t pid), void *context);
