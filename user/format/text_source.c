// The source of functions, with the value of each line.
#include <inttypes.h>

#include "base/numbers.h"
#include "format/source_file.h"
#include "format/text_page.h"

struct line {
	const struct view_frame *frame;
	const struct tally_row *sums;
};

static int compare_lines(const void *left, const void *right)
{
	const struct view_frame *a = ((const struct line *)left)->frame;
	const struct view_frame *b = ((const struct line *)right)->frame;

	return COMPARE(a->name, b->name) ?: COMPARE(a->file, b->file) ?: COMPARE(a->line, b->line);
}

static void print_line(const struct text_page *page, const struct source_file *file,
		       uint64_t number, const struct tally_row *sums)
{
	AUTO_FREE char *text = number ? source_file_line(file, number) : mem_strdup("(no line)");

	if (sums) {
		page_print_value(page, sums->self[SIDE_AFTER]);
		page_print_value(page, sums->total[SIDE_AFTER]);
	} else {
		page_print_no_values(page);
	}
	print_format(page->out, "%5" PRIu64 "%s%s\n", number, *text ? "  " : "", text);
}

// The lines from `first` up to `end`, which have no samples.
static void print_quiet_run(const struct text_page *page, const struct source_file *file,
			    uint64_t first, uint64_t end)
{
	end = MIN(end, file->lines.count + 1);
	for (uint64_t number = first; number < end; number++) {
		if (end - first > LONGEST_QUIET_RUN && number == first + CONTEXT_LINES) {
			print_text(page->out, "...\n");
			number = end - CONTEXT_LINES;
		}
		print_line(page, file, number, NULL);
	}
}

static void print_file_heading(const struct text_page *page, const struct source_file *file,
			       const struct view_frame *last)
{
	const struct view_side *side = &page->view->sides[SIDE_AFTER];

	if (!last->file)
		print_text(page->out, "The profile has no source lines for it: build with -g, or "
				      "install its debug files.\n");
	else if (!file->path)
		print_format(page->out,
			     "%s is not here. --source-dir names a folder that has it.\n",
			     view_text(page->view, last->file));
	else if (last->line > file->lines.count)
		print_format(page->out, "%s (too short to be the file that was built)\n",
			     file->path);
	else if (source_file_is_newer(file, side->time_ns, side->duration_ns))
		print_format(page->out, "%s (newer than the profile)\n", file->path);
	else
		print_format(page->out, "%s\n", file->path);
}

// `lines` are those of one function in one file.
static void print_file(const struct text_page *page, const struct line *lines, size_t count)
{
	const struct presentation *shown = page->shown;
	const struct view_frame *last = lines[count - 1].frame;
	AUTO(source_file_free) struct source_file file = { 0 };
	uint64_t next = 0;

	if (last->file)
		source_file_find(&file, view_text(page->view, last->file), shown->source_dirs.items,
				 shown->source_dirs.count);
	print_file_heading(page, &file, last);
	if (!last->file)
		return;
	for (size_t i = 0; i < count; i++) {
		uint32_t start = lines[i].frame->start_line;
		uint64_t number = lines[i].frame->line;

		if (number && !next)
			next = start && start <= number
				       ? start
				       : MAX(number, CONTEXT_LINES + 1) - CONTEXT_LINES;
		print_quiet_run(page, &file, next, number);
		print_line(page, &file, number, lines[i].sums);
		next = number ? number + 1 : 0;
	}
	if (next)
		print_quiet_run(page, &file, next, next + CONTEXT_LINES);
}

static void print_function(const struct text_page *page, const struct tally_row *function,
			   const struct line *lines, size_t count)
{
	uint32_t name = view_frame(page->view, function->example)->name;
	size_t first = 0;

	print_text(page->out, "\n");
	page_print_value(page, function->self[SIDE_AFTER]);
	page_print_value(page, function->total[SIDE_AFTER]);
	print_text(page->out, " ");
	page_print_name(page, function->name);
	for (size_t after = count; first < after;) {
		size_t middle = first + (after - first) / 2;

		if (lines[middle].frame->name < name)
			first = middle + 1;
		else
			after = middle;
	}
	for (size_t end = first; first < count && lines[first].frame->name == name; first = end) {
		while (end < count && lines[end].frame->name == name &&
		       lines[end].frame->file == lines[first].frame->file)
			end++;
		print_file(page, lines + first, end - first);
	}
}

int text_source_print(const struct text_page *page, struct error *err)
{
	AUTO(tally_free) struct tally functions = { 0 };
	AUTO(tally_free) struct tally by_line = { 0 };
	AUTO_VEC VEC(struct line) lines = { 0 };
	AUTO_VEC VEC(const struct tally_row *) chosen = { 0 };

	tally_make(&functions, page->view, BY_FUNCTION, NULL);
	tally_sort(&functions, page->shown->by_total);
	VEC_FOREACH(function, &functions.rows) {
		if (patterns_match(&page->shown->source, function->name))
			VEC_PUSH(&chosen, function);
	}
	if (!chosen.count) {
		error_say(err, -ENOENT, "no function with samples matches --source");
		return error_remedy(err, -ENOENT, "The report without --source lists them.");
	}
	tally_make(&by_line, page->view, BY_LINE, NULL);
	VEC_FOREACH(row, &by_line.rows)
		VEC_PUSH(&lines, { view_frame(page->view, row->example), row });
	VEC_SORT(&lines, compare_lines);

	size_t count = MIN(chosen.count, page_row_limit(page));

	page_print_value_heading(page, "self");
	page_print_value_heading(page, "total");
	print_text(page->out, " line\n");
	for (size_t i = 0; i < count; i++)
		print_function(page, chosen.items[i], lines.items, lines.count);
	page_print_rows_left(page, chosen.count - count);
	return 0;
}
