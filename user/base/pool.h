// A set of byte strings, numbered 0, 1, 2... in the order in which each was first added.
// Each is stored once, 8-byte aligned and followed by a zero byte, and never moves.
// All zeros is an empty pool. A struct used as an item must have no padding.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"

struct pool_item {
	const void *bytes;
	uint32_t size;
	uint32_t hash;
};

struct pool {
	VEC(struct pool_item) items;
	uint32_t *slots; // an item's id plus one, or 0
	size_t slot_count;
	VEC(uint8_t *) blocks;
	size_t block_used;
	size_t block_size;
	size_t stored_bytes;
};

// Returns the id. It equals the earlier pool_count() if the item is new.
uint32_t pool_add(struct pool *pool, const void *bytes, size_t size);
bool pool_find(const struct pool *pool, const void *bytes, size_t size, uint32_t *id);
// About how much memory the pool holds.
size_t pool_memory(const struct pool *pool);
// Leaves an empty pool.
void pool_free(struct pool *pool);

static inline uint32_t pool_count(const struct pool *pool)
{
	return (uint32_t)pool->items.count;
}

static inline const void *pool_get(const struct pool *pool, uint32_t id)
{
	return pool->items.items[id].bytes;
}

static inline size_t pool_size(const struct pool *pool, uint32_t id)
{
	return pool->items.items[id].size;
}

static inline uint32_t pool_add_string(struct pool *pool, const char *text)
{
	return pool_add(pool, text, strlen(text));
}
