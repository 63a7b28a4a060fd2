#include "format/arena.h"

#include "base/numbers.h"

#define BLOCK_SIZE (256 * KIB)

static void *add_block(struct arena *arena, size_t size)
{
	void *block = mem_resize(NULL, size, 1);

	VEC_PUSH(&arena->blocks, block);
	return block;
}

void *arena_alloc(struct arena *arena, size_t size)
{
	if (arena->limit && (arena->used > arena->limit || size > arena->limit - arena->used)) {
		arena->exceeded = true;
		return NULL;
	}
	size = (size + 7) & ~(size_t)7;
	arena->used += size;
	if (size > BLOCK_SIZE / 8)
		return add_block(arena, size);
	if (!arena->next || size > arena->left) {
		arena->next = add_block(arena, BLOCK_SIZE);
		arena->left = BLOCK_SIZE;
	}
	arena->next += size;
	arena->left -= size;
	return arena->next - size;
}

void arena_free(struct arena *arena)
{
	VEC_FOREACH(block, &arena->blocks)
		free(*block);
	VEC_FREE(&arena->blocks);
	*arena = (struct arena){ .limit = arena->limit };
}
