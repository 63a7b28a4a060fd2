// The time in each function of a profile.
#pragma once

#include "profile/profile.h"

struct function_total {
	uint32_t name; // a string
	int64_t self;
	int64_t total; // a sample counts once, however often the function is in its stack
};

struct function_totals {
	struct function_total *items; // laid out as a VEC
	size_t count;
	size_t capacity;
};

// Appends one for each name, inlined functions too, with the highest `self` first.
void profile_function_totals(const struct profile *profile, size_t value_index,
			     struct function_totals *out);
