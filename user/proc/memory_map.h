// The code that /proc lists for a process. Asking waits for the lock on its address space. A
// process that is stuck with that lock held costs a short wait, and is passed over for as long as
// it stays so.
#pragma once

#include <stdbool.h>

#include "base/clock.h"
#include "base/pool.h"
#include "proc/event.h"

// All zeros is an empty one.
struct region_list {
	VEC(struct code_region) regions;
	struct pool paths;
	VEC(struct code_region *) next_files; // that regions point to
	size_t line_count;		      // that were read, of code or not
};

struct memory_map_limits {
	size_t max_lines;
	size_t max_bytes; // of the list
	uint64_t timeout_ns;
};

// For the loop that reads samples. So many lines take a millisecond or two.
#define QUICK_MEMORY_MAP ((struct memory_map_limits){ 2048, SIZE_MAX, 200 * NS_PER_MS })
#define WHOLE_MEMORY_MAP(max_bytes) ((struct memory_map_limits){ SIZE_MAX, max_bytes, NS_PER_SEC })

void region_list_free(struct region_list *list);

// A line of /proc/PID/maps, which it changes and the path points into. False unless it is code.
bool memory_map_parse_line(char *line, struct code_region *region);
// Fills an empty list. Paths are those inside the process's own root. Fails with -ESRCH if there
// is no code, and with -E2BIG past a limit.
int memory_map_list(uint32_t tid, struct memory_map_limits limits, struct region_list *list);
// An O_PATH descriptor for the file that is mapped at exactly that range, or -errno.
int memory_map_locate(uint32_t tid, uint64_t start, uint64_t end);
