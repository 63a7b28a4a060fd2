// A capture's running totals at moments spread over its length, in bounded memory.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Each from the capture's start.
struct checkpoint {
	uint64_t elapsed_ns;
	uint64_t runs;	  // of the BPF program that passed the filter
	uint64_t thinned; // those of them that stand for more events than was asked
	uint64_t bpf_ns;
	uint64_t user_samples;
	uint64_t user_walked_in_kernel;
};

// All zeros is an empty one.
struct history {
	struct checkpoint points[128];
	size_t count;
	uint64_t spacing_ns;
	struct checkpoint last;
};

void history_add(struct history *history, const struct checkpoint *point);
// What was added since the last checkpoint of the first half.
struct checkpoint history_second_half(const struct history *history);
