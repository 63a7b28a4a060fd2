// Memory for the many small parts of a protobuf message, which all end together.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"

struct arena {
	size_t limit; // on the sum of all sizes; 0 for none
	bool exceeded;
	size_t used;
	uint8_t *next;
	size_t left;
	VEC(void *) blocks;
};

// Not zeroed. NULL only when the limit is passed, which also sets `exceeded`.
void *arena_alloc(struct arena *arena, size_t size);
// Leaves an empty arena with the same limit.
void arena_free(struct arena *arena);
