#include "format/markdown.h"

#include <math.h>

#include "base/numbers.h"
#include "base/text.h"
#include "format/short_name.h"
#include "format/text.h"
#include "profile/gate.h"

#define NAME_COLUMNS 120
#define USUAL_ROWS 30

// Enough backticks that none of the text's own end the code.
static void print_ticks(struct buffer *out, const struct buffer *text, size_t least)
{
	for (size_t i = 0, run = 0; i < text->count; i++) {
		run = text->items[i] == '`' ? run + 1 : 0;
		least = MAX(least, run + 1);
	}
	memset(VEC_GROW(out, least), '`', least);
}

// Names are untrusted. As code they can be no link, picture or mention.
static void print_code(struct buffer *out, const char *name, bool in_table)
{
	AUTO_FREE char *printable = text_printable(name);
	AUTO_FREE char *fitted = name_shorten(printable, NAME_COLUMNS);
	AUTO_BUFFER struct buffer text = { 0 };
	const char *padding = strchr(fitted, '`') ? " " : "";

	// Some readers take two backslashes before a bar for one, and the bar for the cell's end.
	for (const char *at = fitted; *at; at++)
		print_format(&text, "%s%c",
			     !in_table || *at != '|'	     ? ""
			     : at > fitted && at[-1] == '\\' ? " \\"
							     : "\\",
			     *at);
	print_ticks(out, &text, 1);
	print_format(out, "%s%.*s%s", padding, (int)text.count,
		     text.count ? (const char *)text.items : "", padding);
	print_ticks(out, &text, 1);
}

static void print_verdict(const struct text_page *page, const struct gate *gate)
{
	const struct gate_options *options = &gate->options;
	size_t count = gate->failures;

	if (options->limit_percent < 0)
		return;
	if (count)
		print_format(page->out, "**Failed:** %zu %s", count, count == 1 ? "row" : "rows");
	else
		print_text(page->out, "**Passed:** nothing");
	print_format(page->out, " grew by more than %g%% and beyond its noise.\n",
		     options->limit_percent);
	size_t blurred = gate->whole.noise > options->limit_percent;

	VEC_FOREACH(row, &gate->rows)
		blurred += row->noise > options->limit_percent;
	if (!count && blurred)
		print_format(page->out,
			     "In %zu of %zu rows the noise is larger than that limit. More runs "
			     "would show smaller changes.\n",
			     blurred, gate->rows.count + 1);
	print_text(page->out, "\n");
}

static void print_row(const struct text_page *page, const struct gate *gate,
		      const struct gate_row *row)
{
	const double *means = gate->options.by_total ? row->total : row->self;
	AUTO_FREE char *growth = isinf(row->growth) ? mem_strdup("new")
						    : mem_printf("%+.1f%%%s", row->growth,
								 row->is_corrected ? "^" : " ");
	AUTO_FREE char *noise = isinf(row->growth)  ? mem_strdup("")
				: row->noise < 1000 ? mem_printf("%.1f%%", row->noise)
						    : mem_strdup(">1000%");

	print_format(page->out, "| %-8s | %9s | %9s | %8s | %7s | ",
		     row->verdict == VERDICT_FAIL ? "**fail**" : verdict_name(row->verdict),
		     page_quantity(page, llround(means[SIDE_BEFORE])).text,
		     page_quantity(page, llround(means[SIDE_AFTER])).text, growth, noise);
	if (row == &gate->whole)
		print_text(page->out, "all");
	else
		print_code(page->out, row->name, true);
	print_text(page->out, " |\n");
}

static void print_key(const struct text_page *page, const struct gate *gate)
{
	print_format(page->out, "\nThe mean %s ", gate->options.by_total ? "total" : "self");
	print_code(page->out, view_text(page->view, page->view->type), false);
	print_format(
		page->out, " of %zu run%s before and %zu after", gate->options.runs[SIDE_BEFORE],
		gate->options.runs[SIDE_BEFORE] == 1 ? "" : "s", gate->options.runs[SIDE_AFTER]);
	if (page->shown->filter) {
		print_text(page->out, ", with ");
		print_code(page->out, page->shown->filter, false);
	}
	print_format(page->out, ". Rows below %.3g%% are not judged.\n",
		     gate->options.min_percent < 1e-20 ? 0 : gate->options.min_percent);
	VEC_FOREACH(row, &gate->rows) {
		if (!row->is_corrected)
			continue;
		print_text(page->out, "^ marks a change that is corrected for the machine's speed, "
				      "as the rows that did not change show it.\n");
		break;
	}
}

void markdown_print_gate(const struct text_page *page)
{
	const struct gate *gate = page->shown->gate;
	size_t count = MIN(gate->rows.count, page->shown->rows ?: MAX(USUAL_ROWS, gate->failures));

	print_verdict(page, gate);
	print_text(page->out, "| verdict  |    before |     after |   change |   noise | ");
	if (gate->options.by == BY_LABEL)
		print_code(page->out, page->shown->by, true);
	else
		print_text(page->out, page->shown->by ?: "function");
	print_text(page->out,
		   " |\n|:---------|----------:|----------:|---------:|--------:|:--|\n");
	print_row(page, gate, &gate->whole);
	for (size_t i = 0; i < count; i++)
		print_row(page, gate, &gate->rows.items[i]);
	print_key(page, gate);
	page_print_rows_left(page, gate->rows.count - count);
}

int markdown_write(const struct presentation *shown, struct buffer *out, struct error *err)
{
	AUTO_BUFFER struct buffer text = { 0 };
	int ret = text_write(shown, shown->gate ? out : &text, err);

	if (ret || shown->gate)
		return ret;
	print_ticks(out, &text, 3);
	print_text(out, "\n");
	buffer_put(out, text.items, text.count);
	print_ticks(out, &text, 3);
	print_text(out, "\n");
	return 0;
}
