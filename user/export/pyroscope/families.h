// The sample types of a window, grouped under the names that Pyroscope gives to kinds of profile.
#pragma once

#include "profile/profile.h"

struct family {
	const char *name;	// such as "process_cpu" or "memory"
	struct profile *header; // has only the family's sample types, and its period
	size_t weight_type;	// the last of those types, as an index among the window's
	VEC(uint32_t) samples;	// those of the window that have a value in the family
};

// All zeros is an empty list. It borrows from the window.
struct family_list {
	struct family *items; // laid out as a VEC
	size_t count;
	size_t capacity;
};

void family_list_make(struct family_list *list, const struct profile *window);
void family_list_free(struct family_list *list);

// Leaves a part of the window with only the family's sample types, and its period.
void family_narrow(const struct family *family, struct profile *part);
