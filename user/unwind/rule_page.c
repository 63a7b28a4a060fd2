#include "unwind/rule_page.h"

#include "base/numbers.h"

// On the wire: the number of rows, the rows, and then the rules back to back.

// The row that applies at that offset.
static const struct row *find_row(const struct row *row, size_t count, uint32_t offset)
{
	for (; count > 1; count -= count / 2) {
		if (row[count / 2].offset <= offset)
			row += count / 2;
	}
	return row;
}

static void start_writing(struct page_writer *writer)
{
	struct frame_rule guess;

	if (writer->rows.count)
		return;
	frame_rule_reset(&guess, RULE_FRAME_POINTER);
	VEC_PUSH(&writer->rows, { 0, 0 });
	pool_add(&writer->rules, &guess, frame_rule_size(&guess));
}

// Puts `added` in place of the rows [first, end).
static void splice(struct page_writer *writer, size_t first, size_t end, const struct row *added,
		   size_t added_count)
{
	size_t later = writer->rows.count - end;

	VEC_GROW(&writer->rows, added_count);
	struct row *at = writer->rows.items + first;

	memmove(at + added_count, writer->rows.items + end, later * sizeof(*at));
	memcpy(at, added, added_count * sizeof(*at));
	writer->rows.count = first + added_count + later;
}

void page_writer_set(struct page_writer *writer, uint32_t start, uint32_t end,
		     const struct frame_rule *rule)
{
	start_writing(writer);
	if (start >= MIN(end, RULE_PAGE_BYTES))
		return;
	uint32_t id = pool_add(&writer->rules, rule, frame_rule_size(rule));
	const struct row *rows = writer->rows.items;
	// Rules nearly always come in order.
	const struct row *last = start >= VEC_LAST(&writer->rows)->offset
					 ? VEC_LAST(&writer->rows)
					 : find_row(rows, writer->rows.count, end);
	const struct row *first =
		last->offset <= start ? last : find_row(rows, writer->rows.count, start);
	const struct row added[] = { { (__u16)start, id <= UINT16_MAX ? (__u16)id : 0 },
				     { (__u16)end, last->rule_id } };

	splice(writer, (size_t)(first - rows) + (first->offset < start), (size_t)(last - rows) + 1,
	       added, end < RULE_PAGE_BYTES ? 2 : 1);
}

void page_writer_finish(struct page_writer *writer, struct buffer *out)
{
	uint32_t count = 0;

	start_writing(writer);
	VEC_FOREACH(row, &writer->rows) {
		if (!count || row->rule_id != writer->rows.items[count - 1].rule_id)
			writer->rows.items[count++] = *row;
	}
	buffer_put_u32(out, count);
	buffer_put(out, writer->rows.items, count * sizeof(struct row));
	for (uint32_t id = 0; id < pool_count(&writer->rules); id++)
		buffer_put(out, pool_get(&writer->rules, id), pool_size(&writer->rules, id));
	pool_free(&writer->rules);
	VEC_FREE(&writer->rows);
}

// The marker shares the page's first word with the count of rows.
#define MARKER_SHIFT 24

void page_writer_mark(struct buffer *out, size_t offset, uint8_t marker)
{
	uint32_t word;

	memcpy(&word, out->items + offset, sizeof(word));
	word |= (uint32_t)marker << MARKER_SHIFT;
	memcpy(out->items + offset, &word, sizeof(word));
}

static bool rows_are_valid(const struct rule_page *page)
{
	for (size_t i = 0; i < page->row_count; i++) {
		const struct row *row = &page->rows[i];

		if (row->rule_id >= page->rules.count ||
		    (i ? row->offset <= row[-1].offset : row->offset != 0))
			return false;
	}
	return page->row_count > 0;
}

struct rule_page *rule_page_parse(const void *bytes, size_t size)
{
	struct rule_page *page = NEW(struct rule_page);

	page->bytes = mem_copy(bytes, size);
	struct cursor cursor = cursor_over(page->bytes, size);
	uint32_t word = CURSOR_READ(&cursor, uint32_t);

	page->marker = (uint8_t)(word >> MARKER_SHIFT);
	page->row_count = word % (1U << MARKER_SHIFT);
	page->rows = cursor_take(&cursor, page->row_count * sizeof(struct row));
	while (!cursor.failed && cursor.left) {
		const struct frame_rule *rule = (const void *)cursor.next;

		VEC_PUSH(&page->rules, rule);
		cursor_take(&cursor, frame_rule_is_valid(rule, cursor.left) ? frame_rule_size(rule)
									    : SIZE_MAX);
	}
	if (cursor.failed || !rows_are_valid(page)) {
		rule_page_destroy(page);
		return NULL;
	}
	page->memory_bytes = sizeof(*page) + size + page->rules.capacity * sizeof(void *);
	return page;
}

struct rule_page *rule_page_uniform(enum rule_kind kind, enum stack_end end)
{
	const struct frame_rule rule = { .kind = (uint8_t)kind, .end = (uint8_t)end };
	AUTO_BUFFER struct buffer bytes = { 0 };

	buffer_put_u32(&bytes, 1);
	buffer_put(&bytes, &(struct row){ 0 }, sizeof(struct row));
	buffer_put(&bytes, &rule, frame_rule_size(&rule));
	return rule_page_parse(bytes.items, bytes.count);
}

void rule_page_destroy(struct rule_page *page)
{
	if (!page)
		return;
	VEC_FREE(&page->rules);
	free(page->bytes);
	free(page);
}

const struct frame_rule *rule_page_find(const struct rule_page *page, uint32_t offset)
{
	return page->rules.items[find_row(page->rows, page->row_count, offset)->rule_id];
}
