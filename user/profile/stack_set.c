#include "profile/stack_set.h"

#include "base/hash.h"
#include "base/numbers.h"

// A chunk's length depends only on where it begins, so equal roots are cut alike. Chunks grow with
// the depth, which keeps their headers cheap in deep stacks that share nothing.
#define MIN_CHUNK_FRAMES 12
#define MAX_CHUNK_FRAMES 128

struct chunk {
	uint32_t parent;
	uint32_t first : 22; // the level of its first frame
	uint32_t count : 8;
	uint32_t shift : 2; // a frame takes 1 << shift bytes
	// Only those in use are stored, and filled up with zeros to a whole word.
	union {
		uint8_t narrow[MAX_CHUNK_FRAMES];
		uint16_t middle[MAX_CHUNK_FRAMES];
		uint32_t wide[MAX_CHUNK_FRAMES];
	};
};

static const struct chunk *chunk_of(const struct stack_set *set, uint32_t id)
{
	return (const void *)(set->words.items + set->starts.items[id - 1]);
}

static size_t chunk_words(const struct chunk *chunk)
{
	return (offsetof(struct chunk, wide) + ((size_t)chunk->count << chunk->shift) + 3) / 4;
}

static uint32_t chunk_frame(const struct chunk *chunk, size_t index)
{
	return chunk->shift == 0   ? chunk->narrow[index]
	       : chunk->shift == 1 ? chunk->middle[index]
				   : chunk->wide[index];
}

// Returns the level after the chunk's last frame.
static size_t make_chunk(struct chunk *chunk, uint32_t parent, const uint32_t *frames, size_t first,
			 size_t depth)
{
	size_t count = MIN(CLAMP(first / 4, MIN_CHUNK_FRAMES, MAX_CHUNK_FRAMES), depth - first);
	uint32_t bits = 0;

	frames += first;
	for (size_t i = 0; i < count; i++)
		bits |= frames[i];
	chunk->parent = parent;
	chunk->first = first;
	chunk->count = count;
	chunk->shift = (bits > UINT8_MAX) + (bits > UINT16_MAX);
	chunk->wide[((count << chunk->shift) - 1) / 4] = 0;
	for (size_t i = 0; chunk->shift == 0 && i < count; i++)
		chunk->narrow[i] = (uint8_t)frames[i];
	for (size_t i = 0; chunk->shift == 1 && i < count; i++)
		chunk->middle[i] = (uint16_t)frames[i];
	if (chunk->shift == 2)
		memcpy(chunk->wide, frames, count * sizeof(*frames));
	return first + count;
}

static uint32_t *probe(const struct stack_set *set, const struct chunk *chunk)
{
	size_t bytes = 4 * chunk_words(chunk);

	for (size_t index = hash_bytes(chunk, bytes);; index++) {
		uint32_t *slot = &set->slots[index & (set->slot_count - 1)];
		const struct chunk *other = *slot ? chunk_of(set, *slot) : NULL;

		if (!other || (4 * chunk_words(other) == bytes && !memcmp(other, chunk, bytes)))
			return slot;
	}
}

static void grow_slots(struct stack_set *set)
{
	free(set->slots);
	set->slot_count = MAX(2 * set->slot_count, 16);
	set->slots = mem_alloc(set->slot_count, sizeof(*set->slots));
	for (uint32_t id = 1; id <= set->starts.count; id++)
		*probe(set, chunk_of(set, id)) = id;
}

uint32_t stack_set_add(struct stack_set *set, const uint32_t *frames, size_t depth)
{
	struct chunk chunk;
	uint32_t id = 0;

	for (size_t level = 0; level < depth;) {
		if (3 * set->starts.count >= 2 * set->slot_count)
			grow_slots(set);
		level = make_chunk(&chunk, id, frames, level, depth);
		uint32_t *slot = probe(set, &chunk);

		if (!*slot) {
			VEC_PUSH(&set->starts, (uint32_t)set->words.count);
			VEC_APPEND(&set->words, &chunk, chunk_words(&chunk));
			*slot = (uint32_t)set->starts.count;
		}
		id = *slot;
	}
	return id;
}

bool stack_set_has(const struct stack_set *set, const uint32_t *frames, size_t depth)
{
	struct chunk chunk;
	uint32_t id = 0;

	for (size_t level = 0; level < depth;) {
		level = make_chunk(&chunk, id, frames, level, depth);
		if (!set->slots || !(id = *probe(set, &chunk)))
			return false;
	}
	return true;
}

size_t stack_set_depth(const struct stack_set *set, uint32_t id)
{
	return id ? (size_t)chunk_of(set, id)->first + chunk_of(set, id)->count : 0;
}

uint32_t *stack_set_frames(const struct stack_set *set, uint32_t id)
{
	uint32_t *frames = mem_resize(NULL, stack_set_depth(set, id), sizeof(*frames));

	for (; id; id = chunk_of(set, id)->parent) {
		const struct chunk *chunk = chunk_of(set, id);

		for (size_t i = 0; i < chunk->count; i++)
			frames[chunk->first + i] = chunk_frame(chunk, i);
	}
	return frames;
}

uint32_t stack_set_frame(const struct stack_set *set, uint32_t id, size_t level)
{
	const struct chunk *chunk = chunk_of(set, id);

	while (chunk->first > level)
		chunk = chunk_of(set, chunk->parent);
	return chunk_frame(chunk, level - chunk->first);
}

size_t stack_set_shared_depth(const struct stack_set *set, uint32_t a, uint32_t b)
{
	if (!a || !b)
		return 0;
	const struct chunk *left = chunk_of(set, a);
	const struct chunk *right = chunk_of(set, b);
	size_t count = 0;

	while (left->parent != right->parent) {
		if (left->first > right->first)
			left = chunk_of(set, left->parent);
		else
			right = chunk_of(set, right->parent);
	}
	while (count < left->count && count < right->count &&
	       chunk_frame(left, count) == chunk_frame(right, count))
		count++;
	return left->first + count;
}

size_t stack_set_memory(const struct stack_set *set)
{
	return (set->words.capacity + set->starts.capacity + set->slot_count) * sizeof(uint32_t);
}

void stack_set_free(struct stack_set *set)
{
	VEC_FREE(&set->words);
	VEC_FREE(&set->starts);
	free(set->slots);
	*set = (struct stack_set){ 0 };
}
