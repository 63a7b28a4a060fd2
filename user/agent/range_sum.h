// The samples of a range of time, for the page, in bounded memory and time. Past those bounds the
// sum is an estimate from a fair part of the samples, each with its whole stack.
#pragma once

#include "agent/kept_windows.h"
#include "profile/filter.h"

// Set the first three, and leave the rest zero.
struct range_sum {
	const struct filter *filter; // of labels
	size_t max_bytes;
	const _Atomic bool *is_given_up;

	struct merger merger;
	uint64_t least_weight; // what it has been thinned to, or 0
	size_t windows;	       // in the range
	size_t stride;	       // one in so many was read
	size_t unreadable;
};

// The sum has a timeline. Fails with -ENODATA if no window is from that time.
int range_sum_make(struct range_sum *sum, const struct kept_windows *kept, struct time_range range,
		   struct error *err);
void range_sum_free(struct range_sum *sum);
