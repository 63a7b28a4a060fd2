// Profiles added up in bounded memory. Past its room a sum takes only each stack's leaf, and past
// twice that only the time, as [lost]. Its total stays true.
#pragma once

#include "agent/label_pairs.h"
#include "profile/filter.h"
#include "profile/merge.h"

// Memory that several sums may share.
struct sum_room {
	size_t max_bytes;
	size_t used_bytes;
	_Atomic uint64_t shed_samples;
};

// All zeros but for `room` is an empty one.
struct sum {
	struct merger merger;
	struct sum_room *room;
	size_t bytes;
};

// Takes the samples that have the filter's labels; it may be null. Those that become [lost] get
// the `fixed` labels.
void sum_add(struct sum *sum, const struct profile *profile, const struct filter *filter,
	     const struct label_pairs *fixed);
bool sum_is_full(const struct sum *sum);
// Leaves an empty one.
void sum_free(struct sum *sum);
