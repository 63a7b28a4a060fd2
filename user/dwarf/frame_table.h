// The source frames of a batch of addresses, as they are being found.
#pragma once

#include "base/pool.h"
#include "elf/address_batch.h"

// Far deeper than compilers inline.
#define MAX_FRAMES_PER_ADDRESS 512

// Strings are ids in a pool whose string 0 is "". 0 means unknown throughout.
struct pooled_frame {
	uint32_t name;
	uint32_t system_name;
	uint32_t file;
	uint32_t line;
	uint32_t start_line;
};

// Innermost first.
struct frame_span {
	uint32_t first;
	uint32_t count;
};

struct frame_table {
	struct address_batch batch;
	struct frame_span *spans; // one for each address
	VEC(struct pooled_frame) frames;
	struct pool strings;
};

static inline void frame_table_init(struct frame_table *table, struct address_batch batch)
{
	*table = (struct frame_table){ .batch = batch };
	table->spans = mem_alloc(batch.count, sizeof(*table->spans));
	pool_add(&table->strings, "", 0);
}

static inline void frame_table_free(struct frame_table *table)
{
	free(table->spans);
	VEC_FREE(&table->frames);
	pool_free(&table->strings);
}

// `text` may be null.
static inline uint32_t frame_table_string(struct frame_table *table, const char *text)
{
	return text ? pool_add_string(&table->strings, text) : 0;
}

// NULL if the address has no frames.
static inline struct pooled_frame *frame_table_outermost(struct frame_table *table, size_t position)
{
	struct frame_span span = table->spans[position];

	return span.count ? &table->frames.items[span.first + span.count - 1] : NULL;
}

// Adds the next outer frame. The frames of one address are added one after the other.
static inline void frame_table_push(struct frame_table *table, size_t position,
				    struct pooled_frame frame)
{
	struct frame_span *span = &table->spans[position];

	if (!span->count++)
		span->first = (uint32_t)table->frames.count;
	VEC_PUSH(&table->frames, frame);
}
