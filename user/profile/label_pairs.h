// Labels as text, such as those of --label.
#pragma once

#include <stdbool.h>

#include "base/vec.h"

struct label_pair {
	const char *key;
	const char *value;
};

struct label_pairs {
	struct label_pair *items; // laid out as a VEC
	size_t count;
	size_t capacity;
};

static inline bool label_pairs_have(const struct label_pairs *pairs, const char *key)
{
	VEC_FOREACH(pair, pairs) {
		if (!strcmp(pair->key, key))
			return true;
	}
	return false;
}
