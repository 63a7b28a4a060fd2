#include "format/text_page.h"

#include "base/numbers.h"
#include "format/short_name.h"
#include "profile/labels.h"

#define TERMINAL_ROWS 30
#define MIN_NAME_COLUMNS 16

struct quantity page_quantity(const struct text_page *page, int64_t value)
{
	return quantity_of(value,
			   page->shown->is_raw ? "" : view_text(page->view, page->view->unit));
}

void page_print_value(const struct text_page *page, int64_t value)
{
	print_format(page->out, "%*s %6.2f%% ", page->value_columns,
		     page_quantity(page, value).text, view_share(page->view, SIDE_AFTER, value));
}

void page_print_no_values(const struct text_page *page)
{
	print_format(page->out, "%*s", 2 * (page->value_columns + (int)strlen(" 100.00% ")), "");
}

void page_print_value_heading(const struct text_page *page, const char *word)
{
	print_format(page->out, "%*s %6s%% ", page->value_columns, word, word);
}

void page_print_name(const struct text_page *page, const char *name)
{
	const struct buffer *out = page->out;
	size_t used = 0;

	if (!page->shown->columns) {
		print_format(page->out, "%s\n", name);
		return;
	}
	while (used < out->count && out->items[out->count - used - 1] != '\n')
		used++;
	AUTO_FREE char *fitted =
		name_shorten(name, MAX(page->shown->columns, used + MIN_NAME_COLUMNS) - used);

	print_format(page->out, "%s\n", fitted);
}

size_t page_row_limit(const struct text_page *page)
{
	return page->shown->rows ?: page->shown->columns ? TERMINAL_ROWS : ALL_ROWS;
}

void page_print_rows_left(const struct text_page *page, size_t count)
{
	if (count && !page->shown->rows)
		print_format(page->out, "and %zu more; -n 0 shows them all\n", count);
}

const char *page_tally(const struct text_page *page, struct tally *tally)
{
	const char *word = page->shown->by ?: "function";

	tally_make(tally, page->view, tally_by_word(word),
		   label_key_meant(page->shown->sides[SIDE_AFTER].profile, word));
	return word;
}
