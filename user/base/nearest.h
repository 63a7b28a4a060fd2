// The names that a mistyped one is nearest to.
#pragma once

#include <stddef.h>

#define NEAREST_NAMES 3

// All zeros but for `wanted` is a start.
struct nearest {
	const char *wanted;
	char *names[NEAREST_NAMES]; // the nearest first
	size_t distances[NEAREST_NAMES];
};

void nearest_offer(struct nearest *nearest, const char *name);
// "Did you mean a, b or c? ", or "" if none was near. The caller frees it.
char *nearest_question(const struct nearest *nearest);
void nearest_free(struct nearest *nearest);
