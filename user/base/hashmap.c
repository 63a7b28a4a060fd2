#include "base/hashmap.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/vec.h"

// The slot that holds the key, or the free one where it belongs.
static struct hashmap_entry *probe(const struct hashmap *map, uint64_t key)
{
	size_t mask = map->slot_count - 1;
	size_t index = hash_u64(key) & mask;

	while (map->slots[index].value && map->slots[index].key != key)
		index = (index + 1) & mask;
	return &map->slots[index];
}

static void grow(struct hashmap *map)
{
	struct hashmap old = *map;

	map->slot_count = old.slot_count ? old.slot_count * 2 : 16;
	map->slots = mem_alloc(map->slot_count, sizeof(*map->slots));
	HASHMAP_FOREACH(entry, &old)
		*probe(map, entry->key) = *entry;
	free(old.slots);
}

void *hashmap_get(const struct hashmap *map, uint64_t key)
{
	return map->count ? probe(map, key)->value : NULL;
}

void *hashmap_put(struct hashmap *map, uint64_t key, void *value)
{
	if ((map->count + 1) * 4 > map->slot_count * 3)
		grow(map);

	struct hashmap_entry *entry = probe(map, key);
	void *old = entry->value;

	*entry = (struct hashmap_entry){ key, value };
	map->count += !old;
	return old;
}

void *hashmap_remove(struct hashmap *map, uint64_t key)
{
	if (!map->count)
		return NULL;

	size_t mask = map->slot_count - 1;
	size_t hole = (size_t)(probe(map, key) - map->slots);
	void *old = map->slots[hole].value;

	if (!old)
		return NULL;
	// Pull back each later entry that the hole would cut off from its home slot.
	for (size_t next = (hole + 1) & mask; map->slots[next].value; next = (next + 1) & mask) {
		size_t home = hash_u64(map->slots[next].key) & mask;

		if (((next - home) & mask) >= ((next - hole) & mask)) {
			map->slots[hole] = map->slots[next];
			hole = next;
		}
	}
	map->slots[hole].value = NULL;
	map->count--;
	return old;
}

void hashmap_remove_if(struct hashmap *map, bool (*drop)(void *context, uint64_t key, void *value),
		       void *context)
{
	AUTO_VEC VEC(uint64_t) dropped = { 0 };

	HASHMAP_FOREACH(entry, map) {
		if (drop(context, entry->key, entry->value))
			VEC_PUSH(&dropped, entry->key);
	}
	VEC_FOREACH(key, &dropped)
		hashmap_remove(map, *key);
}

void hashmap_free(struct hashmap *map)
{
	free(map->slots);
	*map = (struct hashmap){ 0 };
}

struct hashmap_entry *hashmap_next(const struct hashmap *map, const struct hashmap_entry *entry)
{
	for (size_t i = entry ? (size_t)(entry - map->slots) + 1 : 0; i < map->slot_count; i++) {
		if (map->slots[i].value)
			return &map->slots[i];
	}
	return NULL;
}
