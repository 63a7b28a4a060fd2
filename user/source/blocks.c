#include "source/blocks.h"

#include <search.h>

#include "base/hash.h"
#include "base/numbers.h"

// With its origin, its place in the tree, and what the allocator adds.
#define PIECE_BYTES 224

// The sample that some pieces came from.
struct block_origin {
	struct held_sample held;
	bool has_stack;
	uint32_t piece_count;
	uint64_t object_bytes;
	uint64_t weights[2]; // freed, and in use; of the pieces that are gone
};

static uint64_t random_below(struct blocks *blocks, uint64_t limit)
{
	return hash_u64(++blocks->random) % limit;
}

static void count_if_done(struct blocks *blocks, struct block_origin *origin)
{
	if (!origin->has_stack || origin->piece_count)
		return;
	bool counts_in_use = origin->weights[true];

	for (int in_use = 0; in_use < 2; in_use++) {
		struct sample_value value = { in_use == counts_in_use, 0, origin->weights[in_use] };

		if (origin->object_bytes)
			value.events = (value.weight + random_below(blocks, origin->object_bytes)) /
				       origin->object_bytes;
		if (value.count || value.weight)
			blocks->host->count_held(blocks->host->context, &origin->held, in_use,
						 value);
	}
	blocks->weight_in_use += origin->weights[true];
	free(origin);
}

// Pieces that overlap are equal.
static int compare_pieces(const void *a, const void *b)
{
	const struct block_piece *left = a;
	const struct block_piece *right = b;

	return (left->start >= right->end) - (right->start >= left->end);
}

static void link_piece(struct blocks *blocks, struct block_space *space, struct block_piece piece)
{
	struct block_piece *kept = mem_copy(&piece, sizeof(piece));

	if (!tsearch(kept, &space->tree, compare_pieces))
		mem_exhausted();
	list_append(&space->pieces, &kept->link);
	piece.origin->piece_count++;
	blocks->piece_count++;
}

// The caller accounts for its weight, and then calls count_if_done().
static struct block_piece unlink_piece(struct blocks *blocks, struct block_space *space,
				       struct block_piece *kept)
{
	struct block_piece piece = *kept;

	tdelete(kept, &space->tree, compare_pieces);
	list_remove(&space->pieces, &kept->link);
	free(kept);
	piece.origin->piece_count--;
	blocks->piece_count--;
	return piece;
}

// Takes [start, end) off one end of the piece.
static struct block_piece cut_piece(struct block_piece *piece, uint64_t start, uint64_t end)
{
	struct block_piece part = { start, end, .origin = piece->origin };

	part.weight = (uint64_t)((unsigned __int128)piece->weight * (end - start) /
				 (piece->end - piece->start));
	piece->weight -= part.weight;
	if (start == piece->start)
		piece->start = end;
	else
		piece->end = start;
	return part;
}

// What was in the range is freed, or if `distance` is not 0, moves by that much to where nothing
// is.
static void vacate(struct blocks *blocks, struct block_space *space, uint64_t start, uint64_t bytes,
		   uint64_t distance)
{
	const struct block_piece range = { start, .end = start + MIN(bytes, UINT64_MAX - start) };

	for (void *const *found;
	     range.end > start && (found = tfind(&range, &space->tree, compare_pieces));) {
		struct block_piece piece = unlink_piece(blocks, space, *found);

		if (piece.start < range.start)
			link_piece(blocks, space, cut_piece(&piece, piece.start, range.start));
		if (piece.end > range.end)
			link_piece(blocks, space, cut_piece(&piece, range.end, piece.end));
		piece.start += distance;
		piece.end += distance;
		if (distance)
			link_piece(blocks, space, piece);
		else
			piece.origin->weights[false] += piece.weight;
		count_if_done(blocks, piece.origin);
	}
}

// A piece that is kept stands for those that are not. Returns whether it is.
static bool survives(struct blocks *blocks, uint64_t *weight)
{
	if (*weight >= blocks->least_weight)
		return true;
	bool is_kept = random_below(blocks, blocks->least_weight) < *weight;

	*weight = is_kept ? blocks->least_weight : 0;
	return is_kept;
}

static void thin(struct blocks *blocks)
{
	blocks->least_weight = MAX(2 * blocks->least_weight, 8 * KIB);
	HASHMAP_FOREACH(entry, &blocks->spaces) {
		struct block_space *space = entry->value;

		for (struct list_link *link = space->pieces.first, *next; link; link = next) {
			struct block_piece *piece = LIST_ITEM(link, struct block_piece, link);

			next = link->next;
			if (!survives(blocks, &piece->weight))
				count_if_done(blocks, unlink_piece(blocks, space, piece).origin);
		}
	}
}

void blocks_add(struct blocks *blocks, const struct sample *sample, uint64_t object_bytes)
{
	struct block_space *space = hashmap_get(&blocks->spaces, sample->owner.exec_id);
	struct block_piece piece = { sample->record->of_source[BLOCK_START],
				     .weight = sample->weight, .origin = NEW(struct block_origin) };

	if (!space) {
		space = NEW(struct block_space);
		*space =
			(struct block_space){ sample->owner.pid, .exec_id = sample->owner.exec_id };
		hashmap_put(&blocks->spaces, space->exec_id, space);
	}
	piece.origin->object_bytes = object_bytes;
	piece.end = piece.start + sample->record->of_source[BLOCK_BYTES];
	hashmap_put(&blocks->unplaced, sample->join_id, piece.origin);
	vacate(blocks, space, piece.start, piece.end - piece.start, 0);
	if (piece.end <= piece.start)
		piece.origin->weights[false] = piece.weight;
	else if (survives(blocks, &piece.weight))
		link_piece(blocks, space, piece);
	while (blocks->piece_count > blocks->host->max_held_bytes / PIECE_BYTES)
		thin(blocks);
}

void blocks_add_stack(struct blocks *blocks, const struct sample *sample)
{
	struct block_origin *origin = hashmap_remove(&blocks->unplaced, sample->join_id);

	if (!origin)
		return;
	origin->held = blocks->host->hold(blocks->host->context, sample);
	origin->has_stack = true;
	count_if_done(blocks, origin);
}

void blocks_change(struct blocks *blocks, const struct block_record *record)
{
	struct block_space *space = hashmap_get(&blocks->spaces, record->exec_id);
	bool moves = record->change == BLOCKS_MOVED;

	if (space && moves)
		vacate(blocks, space, record->note, record->bytes, 0);
	if (space)
		vacate(blocks, space, record->start, record->bytes,
		       moves ? record->note - record->start : 0);
}

void block_piece_lose(struct block_piece *piece, double part)
{
	uint64_t lost = (uint64_t)((double)piece->weight * part);

	piece->weight -= lost;
	piece->origin->weights[false] += lost;
}

static void empty_spaces(struct blocks *blocks, bool counts)
{
	HASHMAP_FOREACH(entry, &blocks->spaces) {
		AUTO_FREE struct block_space *space = entry->value;

		while (space->pieces.first) {
			struct block_piece piece = unlink_piece(
				blocks, space,
				LIST_ITEM(space->pieces.first, struct block_piece, link));

			piece.origin->weights[true] += piece.weight;
			if (counts)
				count_if_done(blocks, piece.origin);
			else if (piece.origin->has_stack && !piece.origin->piece_count)
				free(piece.origin);
		}
	}
	hashmap_free(&blocks->spaces);
	blocks->least_weight = 0;
}

void blocks_flush(struct blocks *blocks)
{
	empty_spaces(blocks, true);
}

void blocks_free(struct blocks *blocks)
{
	empty_spaces(blocks, false);
	HASHMAP_FOREACH(entry, &blocks->unplaced)
		free(entry->value);
	hashmap_free(&blocks->unplaced);
}
