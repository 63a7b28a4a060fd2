// Adding profiles up.
#pragma once

#include "base/error.h"
#include "profile/copier.h"

// All zeros is a start.
struct merger {
	struct profile *sum; // null until one is added; may be taken
	struct known_parts known;
	// Of the sum's timeline, which it has only if all its parts have one, in one unit. 0 is for
	// none.
	size_t max_spans;
};

// The sum keeps the sample types that all have. Fails, and adds nothing, if that leaves none.
int merger_add(struct merger *merger, const struct profile *profile, struct error *err);
size_t merger_memory(const struct merger *merger);
void merger_free(struct merger *merger);
