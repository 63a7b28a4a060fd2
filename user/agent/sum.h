// Profiles added up in bounded memory. Past its budget a sum takes only each stack's leaf, and past
// twice that only the time, as [lost]. Its total stays true.
#pragma once

#include "profile/filter.h"
#include "profile/label_pairs.h"
#include "profile/merge.h"

// Memory that several sums may share.
struct sum_budget {
	size_t max_bytes;
	size_t used_bytes;
	_Atomic uint64_t shed_samples;
};

// All zeros but for `budget` is an empty sum.
struct sum {
	struct sum_budget *budget;
	struct filter filter; // of labels: other samples are left out
	struct merger merger;
	size_t bytes;
};

// Samples that become [lost] get the `fixed` labels, which may be null.
void sum_add(struct sum *sum, const struct profile *profile, const struct label_pairs *fixed);
// Leaves an empty sum, with no filter.
void sum_free(struct sum *sum);
