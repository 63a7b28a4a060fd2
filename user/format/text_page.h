// What the kinds of text report share: their subject, and the way that rows are printed.
#pragma once

#include "format/presentation.h"
#include "format/print.h"
#include "format/quantity.h"
#include "profile/call_tree.h"
#include "profile/tally.h"

struct text_page {
	const struct presentation *shown;
	const struct view *view;
	struct buffer *out;
	int value_columns;
};

struct quantity page_quantity(const struct text_page *page, int64_t value);
// Two cells of the first side: the value and its share.
void page_print_value(const struct text_page *page, int64_t value);
// In place of a self and a total value.
void page_print_no_values(const struct text_page *page);
void page_print_value_heading(const struct text_page *page, const char *word);
// Ends the line with the name, shortened to what is left of a terminal's width.
void page_print_name(const struct text_page *page, const char *name);
size_t page_row_limit(const struct text_page *page);
void page_print_rows_left(const struct text_page *page, size_t count);
// The rows that --by asks for. Returns the heading of their names.
const char *page_tally(const struct text_page *page, struct tally *tally);

// The nodes that the tree has, and the order of a comparison's rows.
void text_tree_make(const struct text_page *page, struct call_tree *tree);
void text_changes_sort(const struct text_page *page, struct tally *tally);

// Each is in the file of its name.
void text_tree_print(const struct text_page *page);
void text_changes_print(const struct text_page *page);
void text_listing_print(const struct text_page *page);
int text_source_print(const struct text_page *page, struct error *err);
int text_timeline_print(const struct text_page *page, struct error *err);
