// The rows of one page of the live view.
#pragma once

#include "profile/view.h"

enum page_kind {
	PAGE_FUNCTIONS,
	PAGE_PROCESSES,
	PAGE_THREADS,
	PAGE_CONTAINERS,
	PAGE_CALLS, // of one function
};
#define TAB_COUNT PAGE_CALLS

enum order {
	ORDER_SELF,
	ORDER_TOTAL,
	ORDER_NAME,
	ORDER_COUNT,
};

// Texts are printable, and belong to the page.
struct page {
	enum page_kind kind;
	char *title;	       // how it was reached; null for a tab
	char *function;	       // for PAGE_CALLS
	const char *scope_key; // if set, only the samples whose label has `scope_value` count
	char *scope_value;
	char *filter;	// an expression, or else text, that a row must hold; may be null
	char *selected; // the key of a row; null for the first
	size_t first_visible;
};

struct sheet_row {
	char *key; // unique in the sheet; null for a heading
	char *name;
	char *note;
	char *opens; // the function or the label's value that Enter leads to; may be null
	int64_t self;
	int64_t total;
	bool has_self;
	enum view_kind kind;
};

// All zeros is an empty one.
struct sheet {
	VEC(struct sheet_row) rows;
	int64_t whole; // of the page's scope
	const char *name_heading;
	const char *note_heading;
};

void sheet_make(struct sheet *sheet, const struct view *view, const struct page *page,
		enum order order);
void sheet_free(struct sheet *sheet);
// The index of the page's selected row, or else of the first that can be selected, or else the
// count.
size_t sheet_selected(const struct sheet *sheet, const struct page *page);

// The page that Enter on the row leads to. The row must open something.
struct page page_opened(const struct page *from, const struct sheet_row *row);
void page_free(struct page *page);
