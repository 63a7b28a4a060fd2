// The patterns of --comm (see include/name_patterns.h).
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "include/name_patterns.h"

// All zeros is none.
struct name_patterns {
	struct pattern_bits rows[PATTERN_ROWS];
	unsigned count;
};

// Fails with -EINVAL. A long name with no wildcard is cut as the kernel cuts it.
int name_patterns_add(struct name_patterns *patterns, const char *pattern, struct error *err);
bool name_patterns_match(const struct name_patterns *patterns, const char *name);
