// Room in an array that BPF programs read without locks. Each run of it belongs to a key, and the
// oldest runs make way for new ones. A run is reused only after it has been unlinked and the
// programs in flight have ended.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/hashmap.h"

struct keyed_run;

struct run_space {
	uint32_t capacity; // in the caller's units
	uint32_t max_keys;
	void (*unlink)(void *context, uint64_t key);
	void (*wait_for_programs)(void *context);
	void *context;

	// The rest starts as zeros.
	struct hashmap linked; // key to its run
	struct keyed_run *oldest;
	struct keyed_run *newest;
	uint64_t next; // grows for ever; modulo the capacity it is a place in the array
	uint64_t evictions;
};

// Gives the key a new run, in place of any that it has; the caller fills and then links it.
// Returns false if `size` is more than the whole space.
bool run_space_reserve(struct run_space *space, uint64_t key, uint32_t size, uint32_t *first);
void run_space_unlink(struct run_space *space, uint64_t key);
// Does not unlink.
void run_space_free(struct run_space *space);

static inline bool run_space_has(const struct run_space *space, uint64_t key)
{
	return hashmap_get(&space->linked, key) != NULL;
}
