#include "format/text.h"

#include "base/numbers.h"
#include "base/text.h"
#include "format/markdown.h"
#include "format/text_page.h"

#define MIN_VALUE_COLUMNS 9

static void print_heading(const struct text_page *page, enum side side, const char *prefix)
{
	AUTO_FREE char *title = presentation_title(page->shown, page->view, side);
	AUTO_FREE char *summary = presentation_summary(page->shown, page->view, side);

	print_format(page->out, "%s%s: %s\n", prefix, title, summary);
}

static void print_table(const struct text_page *page)
{
	AUTO(tally_free) struct tally tally = { 0 };
	const char *word = page_tally(page, &tally);
	AUTO_FREE char *heading = text_printable(word);
	bool has_self = tally_by_word(word) != BY_LABEL;
	size_t count = MIN(tally.rows.count, page_row_limit(page));

	tally_sort(&tally, page->shown->by_total);
	if (has_self)
		page_print_value_heading(page, "self");
	page_print_value_heading(page, "total");
	print_format(page->out, " %s\n", heading);
	for (size_t i = 0; i < count; i++) {
		const struct tally_row *row = &tally.rows.items[i];

		if (has_self)
			page_print_value(page, row->self[SIDE_AFTER]);
		page_print_value(page, row->total[SIDE_AFTER]);
		print_text(page->out, " ");
		page_print_name(page, row->name);
	}
	page_print_rows_left(page, tally.rows.count - count);
}

int text_write(const struct presentation *shown, struct buffer *out, struct error *err)
{
	AUTO(view_free) struct view view = { 0 };
	struct text_page page = { shown, &view, out, MIN_VALUE_COLUMNS };
	int ret = presentation_view(shown, &view, err);

	if (ret)
		return ret;
	if (shown->gate) {
		markdown_print_gate(&page);
		return 0;
	}
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		int widest = (int)strlen(page_quantity(&page, -view.sides[side].kept).text);

		page.value_columns = MAX(page.value_columns, widest);
	}
	if (view.compares)
		print_heading(&page, SIDE_BEFORE, "Before  ");
	print_heading(&page, SIDE_AFTER, view.compares ? "After   " : "");
	if (!view.stacks.count)
		return 0;
	print_text(out, "\n");
	if (view.compares)
		text_changes_print(&page);
	else if (shown->source.count)
		return text_source_print(&page, err);
	else if (shown->listing)
		text_listing_print(&page);
	else if (shown->as_timeline)
		return text_timeline_print(&page, err);
	else if (shown->as_tree)
		text_tree_print(&page);
	else
		print_table(&page);
	return 0;
}
