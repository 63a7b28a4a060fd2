// How a capture's memory is shared out among the parts that could otherwise grow. A share is a
// ceiling: only the BPF maps take theirs at the start. docs/performance.md has the table.
#pragma once

#include "base/numbers.h"

#define MIN_MEMORY_BUDGET (64 * MIB)

// Where it is 0, that part keeps to its own default.
struct memory_shares {
	size_t map_bytes;
	size_t process_bytes; // for what processes have mapped
	size_t rule_cache_bytes;
	size_t rule_worker_bytes;
	size_t waiting_bytes; // for samples that wait for rules
	size_t name_cache_bytes;
	size_t name_worker_bytes;
	size_t runtime_bytes;	 // for the names of generated and interpreted code
	size_t max_spans;	 // of a window's timeline
	size_t window_bytes;	 // for the stacks of the open window
	size_t dictionary_bytes; // for those that earlier windows have left in its dictionary
	size_t backlog_bytes;	 // for closed windows that wait for names
	size_t caller_bytes;	 // left for what the caller does with the results
	// How long the rules and names of a file are kept after it was closed.
	uint64_t module_patience_ns;
};

// Enough for windows of 10 s, with that many samples a second over all CPUs.
size_t budget_default(uint64_t samples_per_second);
// A budget of 0 is for a capture with an end, whose windows may be of any size.
struct memory_shares budget_divide(size_t budget_bytes);
