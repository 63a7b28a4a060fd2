// How a capture's memory is shared out among the parts that could otherwise grow.
#pragma once

#include <stddef.h>

struct memory_shares {
	size_t rule_cache_bytes;
	size_t waiting_bytes;	 // for samples that wait for rules
	size_t name_cache_bytes; // 0 for the symbolizer's default
	size_t runtime_bytes;	 // for the names of generated and interpreted code
	size_t window_bytes;	 // for the stacks of the open window
	size_t backlog_bytes;	 // for closed windows that wait for names
};

// A budget of 0 is for a capture with an end, whose windows may be of any size.
struct memory_shares budget_divide(size_t budget_bytes);
