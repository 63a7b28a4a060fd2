#include "sampler/run_space.h"

#include <stdlib.h>

#include "base/memory.h"

// Waiting for the programs takes a look at every CPU, so an eviction frees this share at least.
#define EVICTED_SHARE 8

struct keyed_run {
	uint64_t key;
	uint64_t start;
	struct keyed_run *newer;
};

void run_space_unlink(struct run_space *space, uint64_t key)
{
	if (hashmap_remove(&space->linked, key))
		space->unlink(space->context, key);
}

static void evict_oldest(struct run_space *space)
{
	struct keyed_run *run = space->oldest;

	if (hashmap_get(&space->linked, run->key) == run) {
		run_space_unlink(space, run->key);
		space->evictions++;
	}
	space->oldest = run->newer;
	free(run);
}

static bool is_crowded(const struct run_space *space, uint64_t end, size_t keys)
{
	return space->oldest && (end - space->oldest->start > space->capacity ||
				 space->linked.count + keys > space->max_keys);
}

bool run_space_reserve(struct run_space *space, uint64_t key, uint32_t size, uint32_t *first)
{
	if (size > space->capacity)
		return false;
	uint64_t start = space->next;
	uint64_t room = space->capacity - start % space->capacity;
	size_t new_keys = !run_space_has(space, key);

	if (size > room)
		start += room;
	if (is_crowded(space, start + size, new_keys)) {
		while (is_crowded(space, start + size + space->capacity / EVICTED_SHARE,
				  1 + space->max_keys / EVICTED_SHARE))
			evict_oldest(space);
		space->wait_for_programs(space->context);
	}
	struct keyed_run *run = NEW(struct keyed_run);

	*run = (struct keyed_run){ .key = key, .start = start };
	if (space->oldest)
		space->newest->newer = run;
	else
		space->oldest = run;
	space->newest = run;
	space->next = start + size;
	hashmap_put(&space->linked, key, run);
	*first = (uint32_t)(start % space->capacity);
	return true;
}

void run_space_free(struct run_space *space)
{
	hashmap_free(&space->linked);
	while (space->oldest)
		evict_oldest(space);
}
