// A map from 64-bit keys to non-null pointers, which it does not own. All zeros is an empty map.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct hashmap_entry {
	uint64_t key;
	void *value; // null in a free slot
};

struct hashmap {
	struct hashmap_entry *slots;
	size_t slot_count; // a power of two, or 0
	size_t count;
};

void *hashmap_get(const struct hashmap *map, uint64_t key);
// Both return the value that the key had, or NULL.
void *hashmap_put(struct hashmap *map, uint64_t key, void *value);
void *hashmap_remove(struct hashmap *map, uint64_t key);
// Removes the entries for which `drop` is true. It may free the value, but not touch the map.
void hashmap_remove_if(struct hashmap *map, bool (*drop)(void *context, uint64_t key, void *value),
		       void *context);
// Leaves an empty map.
void hashmap_free(struct hashmap *map);

// The first entry after `entry`, or the very first if that is null.
struct hashmap_entry *hashmap_next(const struct hashmap *map, const struct hashmap_entry *entry);

// The loop's body must not add or remove keys.
#define HASHMAP_FOREACH(entry, map)                                                                \
	for (struct hashmap_entry *entry = hashmap_next(map, NULL); entry;                         \
	     entry = hashmap_next(map, entry))
