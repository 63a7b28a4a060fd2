#include "unwind/rule_page.h"

#include "base/numbers.h"

// On the wire: the number of rows, the rows, and then the rules back to back.

static void start_writing(struct page_writer *writer)
{
	const struct frame_rule guess = { .kind = RULE_FRAME_POINTER };

	if (writer->rule_at)
		return;
	writer->rule_at = mem_alloc(RULE_PAGE_BYTES, sizeof(*writer->rule_at));
	pool_add(&writer->rules, &guess, frame_rule_size(&guess));
}

void page_writer_set(struct page_writer *writer, uint32_t start, uint32_t end,
		     const struct frame_rule *rule)
{
	start_writing(writer);
	uint32_t id = pool_add(&writer->rules, rule, frame_rule_size(rule));

	for (uint32_t offset = start; offset < MIN(end, RULE_PAGE_BYTES); offset++)
		writer->rule_at[offset] = id <= UINT16_MAX ? (uint16_t)id : 0;
}

void page_writer_finish(struct page_writer *writer, struct buffer *out)
{
	AUTO_VEC VEC(struct row) rows = { 0 };

	start_writing(writer);
	for (uint32_t offset = 0; offset < RULE_PAGE_BYTES; offset++) {
		if (!offset || writer->rule_at[offset] != writer->rule_at[offset - 1])
			VEC_PUSH(&rows, { (__u16)offset, writer->rule_at[offset] });
	}
	buffer_put_u32(out, (uint32_t)rows.count);
	buffer_put(out, rows.items, rows.count * sizeof(*rows.items));
	for (uint32_t id = 0; id < pool_count(&writer->rules); id++)
		buffer_put(out, pool_get(&writer->rules, id), pool_size(&writer->rules, id));
	pool_free(&writer->rules);
	free(writer->rule_at);
	writer->rule_at = NULL;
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

	page->row_count = CURSOR_READ(&cursor, uint32_t);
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
	const struct row *row = page->rows;

	for (size_t count = page->row_count; count > 1; count -= count / 2) {
		if (row[count / 2].offset <= offset)
			row += count / 2;
	}
	return page->rules.items[row->rule_id];
}
