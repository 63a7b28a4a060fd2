// The table of what changed between two profiles.
#include <math.h>

#include "base/numbers.h"
#include "base/text.h"
#include "format/text_page.h"
#include "profile/change.h"

#define SHARE_COLUMNS 8

struct row {
	struct tally_row sums;
	struct change sorted; // of the self value, or of the total if that is asked for
	struct change other;
	bool is_dominant; // see change_is_dominant()
};

static int compare_changes(const struct change *a, const struct change *b)
{
	return COMPARE(a->is_noise, b->is_noise)
		       ?: COMPARE(fabs(b->difference), fabs(a->difference));
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left;
	const struct row *b = right;
	int order =
		COMPARE(b->is_dominant, a->is_dominant) ?: compare_changes(&a->sorted, &b->sorted);

	order = order ?: compare_changes(&a->other, &b->other);
	return order ?: strcmp(a->sums.name, b->sums.name);
}

static int cell_columns(const struct text_page *page)
{
	return page->view->is_absolute ? page->value_columns : SHARE_COLUMNS;
}

static void print_cell(const struct text_page *page, double amount, bool is_signed)
{
	const char *sign = is_signed && amount > 0 ? "+" : "";
	AUTO_FREE char *text =
		page->view->is_absolute
			? mem_printf("%s%s", sign, page_quantity(page, (int64_t)amount).text)
			: mem_printf("%s%.2f%%", sign, amount);

	print_format(page->out, " %*s", cell_columns(page), text);
}

static void print_difference(const struct text_page *page, const struct change *change)
{
	print_cell(page, change->difference, true);
	print_text(page->out, change->is_noise && change->difference != 0 ? "~" : " ");
}

static const char *verdict(const struct view *view, const struct change *change)
{
	bool is_time = change_knows_noise(view) || quantity_is_time(view_text(view, view->unit));

	if (change->difference == 0)
		return "same";
	if (change->is_noise)
		return "noise";
	if (change->difference > 0)
		return is_time ? "slower" : "more";
	return is_time ? "faster" : "less";
}

static void print_key(const struct text_page *page, bool has_self)
{
	const struct view *view = page->view;
	int columns = cell_columns(page);
	bool by_total = page->shown->by_total || !has_self;

	print_format(page->out, "%s %s. ", by_total ? "Total" : "Self",
		     view->is_absolute ? "values" : "shares of each profile");
	if (change_knows_noise(view))
		print_text(page->out, "~ marks a change within sampling noise.\n\n");
	else
		print_text(page->out, "These are no timer samples: noise is not marked.\n\n");
	print_format(page->out, " %*s %*s %*s %8s", columns, "before", columns, "after", columns,
		     "change", "");
	if (has_self)
		print_format(page->out, " %*s ", columns, by_total ? "in self" : "in total");
}

static void print_headline(const struct text_page *page, const struct tally_row *row)
{
	const int64_t *self = row->self;

	print_format(page->out,
		     "%s went from %s to %s (%+.0f%%), which its share hardly shows.\n--absolute "
		     "compares the values.\n\n",
		     row->name, page_quantity(page, self[SIDE_BEFORE]).text,
		     page_quantity(page, self[SIDE_AFTER]).text,
		     100.0 * (double)(self[SIDE_AFTER] - self[SIDE_BEFORE]) /
			     (double)self[SIDE_BEFORE]);
}

static struct row make_row(const struct text_page *page, const struct tally_row *sums)
{
	struct change self = change_of(page->view, sums->self);
	struct change total = change_of(page->view, sums->total);
	bool by_total = page->shown->by_total;

	return (struct row){ *sums, by_total ? total : self, by_total ? self : total,
			     tally_by_word(page->shown->by ?: "function") != BY_LABEL &&
				     !page->view->is_absolute &&
				     change_is_dominant(page->view, sums->self) };
}

void text_changes_sort(const struct text_page *page, struct tally *tally)
{
	AUTO_VEC VEC(struct row) rows = { 0 };

	VEC_FOREACH(sums, &tally->rows)
		VEC_PUSH(&rows, make_row(page, sums));
	VEC_SORT(&rows, compare_rows);
	for (size_t i = 0; i < rows.count; i++)
		tally->rows.items[i] = rows.items[i].sums;
}

static void print_row(const struct text_page *page, struct row row, bool has_self)
{
	const int64_t *self = row.sums.self;

	print_cell(page, row.sorted.before, false);
	print_cell(page, row.sorted.after, false);
	print_difference(page, &row.sorted);
	print_format(page->out, " %-7s",
		     !row.is_dominant			    ? verdict(page->view, &row.sorted)
		     : self[SIDE_AFTER] > self[SIDE_BEFORE] ? "more"
							    : "less");
	if (has_self)
		print_difference(page, &row.other);
	print_text(page->out, " ");
	page_print_name(page, row.sums.name);
}

void text_changes_print(const struct text_page *page)
{
	AUTO(tally_free) struct tally tally = { 0 };
	const char *word = page_tally(page, &tally);
	AUTO_FREE char *heading = text_printable(word);
	bool has_self = tally_by_word(word) != BY_LABEL;
	size_t count = MIN(tally.rows.count, page_row_limit(page));

	text_changes_sort(page, &tally);
	if (count && make_row(page, tally.rows.items).is_dominant)
		print_headline(page, tally.rows.items);
	print_key(page, has_self);
	print_format(page->out, " %s\n", heading);
	for (size_t i = 0; i < count; i++)
		print_row(page, make_row(page, &tally.rows.items[i]), has_self);
	page_print_rows_left(page, tally.rows.count - count);
}
