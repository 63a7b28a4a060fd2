// Adding profiles up.
#pragma once

#include "base/error.h"
#include "profile/copier.h"

// All zeros is a start.
struct merger {
	struct profile *sum; // null until one is added; may be taken
	struct known_parts known;
};

// The sum keeps the sample types that all have. Fails, and adds nothing, if that leaves none.
int merger_add(struct merger *merger, const struct profile *profile, struct error *err);
void merger_free(struct merger *merger);
