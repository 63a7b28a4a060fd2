// The rules of RULE_PAGE_BYTES of a file, and the form in which a worker sends them.
#pragma once

#include "base/buffer.h"
#include "base/pool.h"
#include "unwind/frame_rule.h"

// All zeros is an empty one.
struct page_writer {
	struct pool rules;
	VEC(struct row) rows; // with ids in `rules`
};

// Gives the rule to the offsets [start, end) of the page, in place of any that they had.
void page_writer_set(struct page_writer *writer, uint32_t start, uint32_t end,
		     const struct frame_rule *rule);
// Appends the page to `out` and empties the writer. Offsets that got no rule follow frame pointers.
void page_writer_finish(struct page_writer *writer, struct buffer *out);

// Gives a marker to the page that has been appended to `out` at that offset.
void page_writer_mark(struct buffer *out, size_t offset, uint8_t marker);

// The largest page that a worker may send.
#define MAX_RULE_PAGE_BYTES (2 << 20)

struct rule_page {
	const struct row *rows; // `rule_id` is an index into `rules`
	size_t row_count;
	uint8_t marker; // of its file: see rule_worker_main()
	VEC(const struct frame_rule *) rules;
	size_t memory_bytes;
	void *bytes;
};

// Copies and checks untrusted bytes. NULL if they are no page.
struct rule_page *rule_page_parse(const void *bytes, size_t size);
// A page with one rule of that kind, and for RULE_STOP that end.
struct rule_page *rule_page_uniform(enum rule_kind kind, enum stack_end end);
void rule_page_destroy(struct rule_page *page);

const struct frame_rule *rule_page_find(const struct rule_page *page, uint32_t offset);
