// The names in a perf map: lines of START SIZE NAME, in which a later one wins where they overlap.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

// All zeros is an empty one.
struct perf_map {
	void *symbols;		 // a tree, by address
	struct buffer last_line; // as far as it has been written
	size_t bytes;		 // of memory
	bool is_incomplete;	 // some names had no room
};

void perf_map_free(struct perf_map *map);

// Takes the file's next bytes, which are untrusted. Past `max_bytes` of memory, a line only takes
// away the names that it overlaps.
void perf_map_add(struct perf_map *map, const char *text, size_t size, size_t max_bytes);
// The next bytes will be the start of a line.
void perf_map_restart(struct perf_map *map);

// NULL if there is none. It lasts until more is added.
const char *perf_map_find(const struct perf_map *map, uint64_t process_addr);
