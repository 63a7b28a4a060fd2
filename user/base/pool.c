#include "base/pool.h"

#include "base/hash.h"
#include "base/numbers.h"

static uint32_t *probe(const struct pool *pool, const void *bytes, size_t size, uint32_t hash)
{
	size_t mask = pool->slot_count - 1;

	for (size_t index = hash & mask;; index = (index + 1) & mask) {
		uint32_t *slot = &pool->slots[index];

		if (!*slot)
			return slot;
		const struct pool_item *item = &pool->items.items[*slot - 1];

		if (item->hash == hash && item->size == size &&
		    (!size || !memcmp(item->bytes, bytes, size)))
			return slot;
	}
}

static void grow_slots(struct pool *pool)
{
	free(pool->slots);
	pool->slot_count = pool->slot_count ? pool->slot_count * 2 : 16;
	pool->slots = mem_alloc(pool->slot_count, sizeof(*pool->slots));
	for (uint32_t id = 0; id < pool_count(pool); id++) {
		const struct pool_item *item = &pool->items.items[id];

		*probe(pool, item->bytes, item->size, item->hash) = id + 1;
	}
}

static const void *store(struct pool *pool, const void *bytes, size_t size)
{
	size_t padded = (size + 8) & ~(size_t)7;

	if (!pool->blocks.count || pool->block_used + padded > pool->block_size) {
		pool->block_size = MAX(padded, CLAMP(pool->stored_bytes, 256, 64 * KIB));
		pool->block_used = 0;
		pool->stored_bytes += pool->block_size;
		VEC_PUSH(&pool->blocks, mem_resize(NULL, pool->block_size, 1));
	}
	uint8_t *copy = *VEC_LAST(&pool->blocks) + pool->block_used;

	pool->block_used += padded;
	if (size)
		memcpy(copy, bytes, size);
	copy[size] = 0;
	return copy;
}

uint32_t pool_add(struct pool *pool, const void *bytes, size_t size)
{
	if ((pool->items.count + 1) * 2 > pool->slot_count)
		grow_slots(pool);

	uint32_t hash = (uint32_t)hash_bytes(bytes, size);
	uint32_t *slot = probe(pool, bytes, size, hash);

	if (!*slot) {
		VEC_PUSH(&pool->items, { store(pool, bytes, size), (uint32_t)size, hash });
		*slot = pool_count(pool);
	}
	return *slot - 1;
}

bool pool_find(const struct pool *pool, const void *bytes, size_t size, uint32_t *id)
{
	uint32_t slot = 0;

	if (pool->slots)
		slot = *probe(pool, bytes, size, (uint32_t)hash_bytes(bytes, size));
	*id = slot - 1;
	return slot != 0;
}

size_t pool_memory(const struct pool *pool)
{
	return pool->stored_bytes + pool->slot_count * sizeof(*pool->slots) +
	       pool->items.capacity * sizeof(struct pool_item);
}

void pool_free(struct pool *pool)
{
	VEC_FOREACH(block, &pool->blocks)
		free(*block);
	VEC_FREE(&pool->blocks);
	VEC_FREE(&pool->items);
	free(pool->slots);
	*pool = (struct pool){ 0 };
}
