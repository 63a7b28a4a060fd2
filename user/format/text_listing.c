// The instructions of functions, each run of them under its line of source.
#include <inttypes.h>

#include "base/numbers.h"
#include "base/text.h"
#include "format/source_file.h"
#include "format/text_page.h"
#include "profile/listing.h"

struct sources {
	struct pool paths;
	VEC(struct source_file) files;
};

static void sources_free(struct sources *sources)
{
	VEC_FOREACH(file, &sources->files)
		source_file_free(file);
	VEC_FREE(&sources->files);
	pool_free(&sources->paths);
}

static const struct source_file *find_source(const struct text_page *page, struct sources *sources,
					     const char *path)
{
	uint32_t index = pool_add_string(&sources->paths, path);

	if (index == sources->files.count) {
		VEC_PUSH(&sources->files, { 0 });
		source_file_find(VEC_LAST(&sources->files), path, page->shown->source_dirs.items,
				 page->shown->source_dirs.count);
	}
	return &sources->files.items[index];
}

static void print_source(const struct text_page *page, struct sources *sources,
			 const struct listed_instruction *instruction)
{
	const struct view_side *side = &page->view->sides[SIDE_AFTER];
	const struct source_file *file = find_source(page, sources, instruction->file);
	AUTO_FREE char *text = source_file_line(file, instruction->line);
	const char *code = text + strspn(text, " ");

	page_print_no_values(page);
	print_format(page->out, " %s:%u", text_basename(instruction->file), instruction->line);
	if (*instruction->inlined)
		print_format(page->out, " in %s", instruction->inlined);
	if (file->path && source_file_is_newer(file, side->time_ns, side->duration_ns))
		print_text(page->out, " (newer than the profile)");
	print_format(page->out, "%s%s\n", *code ? "  " : "", code);
}

static void print_function(const struct text_page *page, struct sources *sources,
			   const struct listed_function *function)
{
	const struct listed_instruction *first =
		page->shown->listing->instructions.items + function->first;

	print_text(page->out, "\n");
	page_print_value(page, function->self);
	page_print_value(page, function->total);
	print_format(page->out, " %s in %s\n", function->name, function->module);
	for (const struct listed_instruction *at = first; at < first + function->count; at++) {
		if (*at->file &&
		    (at == first || at->line != at[-1].line || at->file != at[-1].file))
			print_source(page, sources, at);
		if (at->total) {
			page_print_value(page, at->self);
			page_print_value(page, at->total);
		} else {
			page_print_no_values(page);
		}
		print_format(page->out, " %10" PRIx64 ":  %s", at->elf_addr, at->text);
		print_format(page->out, *at->target ? " <%s>\n" : "%s\n", at->target);
	}
}

static int compare_self(const void *left, const void *right)
{
	const struct listed_function *a = left;
	const struct listed_function *b = right;

	return COMPARE(b->self, a->self) ?: COMPARE(b->total, a->total) ?: COMPARE(a->first, b->first);
}

static int compare_total(const void *a, const void *b)
{
	return COMPARE(((const struct listed_function *)b)->total,
		       ((const struct listed_function *)a)->total)
		       ?: compare_self(a, b);
}

void text_listing_print(const struct text_page *page)
{
	const struct listing *listing = page->shown->listing;
	AUTO(sources_free) struct sources sources = { 0 };
	AUTO_VEC VEC(struct listed_function) sorted = { 0 };

	VEC_APPEND(&sorted, listing->functions.items, listing->functions.count);
	size_t count = MIN(sorted.count, page_row_limit(page));

	VEC_SORT(&sorted, page->shown->by_total ? compare_total : compare_self);
	page_print_value_heading(page, "self");
	page_print_value_heading(page, "total");
	print_text(page->out, " instruction\n");
	VEC_FOREACH(function, &sorted) {
		if (function < sorted.items + count)
			print_function(page, &sources, function);
	}
	page_print_rows_left(page, sorted.count - count);
}
