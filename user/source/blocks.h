// Sampled blocks of memory, from when they come into use until they are freed or their window ends.
// A block may be freed in parts, and before its stack is final.
#pragma once

#include "base/list.h"
#include "source/block_records.h"
#include "source/source.h"

// All zeros but for `host` is an empty one.
struct blocks {
	const struct source_host *host;
	struct hashmap spaces;	 // by exec id
	struct hashmap unplaced; // origins that have no stack yet, by join id
	size_t piece_count;
	uint64_t least_weight; // above 0 once there were too many
	uint64_t random;
	uint64_t weight_in_use; // of all that has been counted
};

// The blocks of one process.
struct block_space {
	uint32_t pid;
	uint64_t exec_id;
	void *tree;
	struct list pieces;
};

// What is left of a block.
struct block_piece {
	uint64_t start;
	uint64_t end;
	uint64_t weight;
	struct block_origin *origin;
	struct list_link link;
};

void blocks_free(struct blocks *blocks);

// Takes a sample as it arrives. One with no bytes counts as freed.
// `object_bytes` is the size of each object that it stands for, or 0.
void blocks_add(struct blocks *blocks, const struct sample *sample, uint64_t object_bytes);
// Takes the same sample once its stack is final.
void blocks_add_stack(struct blocks *blocks, const struct sample *sample);
// Takes a record whose change is one of enum block_change.
void blocks_change(struct blocks *blocks, const struct block_record *record);
// That part of the piece, from 0 to 1, has turned out to be no longer in use.
void block_piece_lose(struct block_piece *piece, double part);
// Counts all blocks, and forgets them.
void blocks_flush(struct blocks *blocks);
