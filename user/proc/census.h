// The processes that are running now.
#pragma once

#include <stdint.h>

#include "base/vec.h"

struct counted_process {
	uint32_t pid;
	uint32_t parent_pid;
	char name[16];
};

// All zeros is an empty one.
struct census {
	struct counted_process *items; // laid out as a VEC
	size_t count;
	size_t capacity;
};

void census_take(struct census *census);
// Leaves the descendants of those processes, without the processes themselves and without sonde.
void census_keep_descendants(struct census *census, const uint32_t *pids, size_t count);
