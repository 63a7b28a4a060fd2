#include "top/sheet.h"

#include <regex.h>

#include "profile/labels.h"
#include "profile/tally.h"

#define HOT_LINES 8

static const struct {
	const char *key; // the label that has a row for each value
	const char *name_heading;
	const char *note_heading; // where there is a key, also the label that fills the column
} kinds[] = {
	[PAGE_FUNCTIONS] = { NULL, "function", "module" },
	[PAGE_PROCESSES] = { "pid", "process", "container" },
	[PAGE_THREADS] = { "thread", "thread", "" },
	[PAGE_CONTAINERS] = { "container_id", "container", "image" },
	[PAGE_CALLS] = { NULL, "function", "module" },
};

struct maker {
	struct sheet *sheet;
	const struct view *view;
	const struct page *page;
	regex_t expression;
	bool has_expression;
};

static void row_free(struct sheet_row *row)
{
	free(row->key);
	free(row->name);
	free(row->note);
	free(row->opens);
}

static bool passes(const struct maker *maker, const char *text)
{
	return strcasestr(text, maker->page->filter) ||
	       (maker->has_expression && !regexec(&maker->expression, text, 0, NULL, 0));
}

static void add_row(struct maker *maker, struct sheet_row row)
{
	if (!maker->page->filter || passes(maker, row.name) || passes(maker, row.note))
		VEC_PUSH(&maker->sheet->rows, row);
	else
		row_free(&row);
}

static void add_heading(struct maker *maker, const char *text)
{
	VEC_PUSH(&maker->sheet->rows, { .name = mem_strdup(text) });
}

// `section` keeps apart the rows of a function that is both a caller and a callee.
static void add_function(struct maker *maker, const struct tally_row *sums, const char *section,
			 bool has_self)
{
	const struct view_frame *frame = view_frame(maker->view, sums->example);

	add_row(maker, (struct sheet_row){ mem_printf("%s %s", section, sums->name),
					   mem_strdup(sums->name),
					   mem_strdup(view_text(maker->view, frame->module)),
					   mem_strdup(sums->name), sums->self[0], sums->total[0],
					   has_self, frame->kind });
}

static const char *label_in(const struct maker *maker, uint32_t labels, const char *key)
{
	return view_text(maker->view, view_label(maker->view, labels, key));
}

static char *owner_name(const struct maker *maker, uint32_t labels, const char *value)
{
	const char *container = label_in(maker, labels, "container");

	if (maker->page->kind == PAGE_CONTAINERS)
		return *value ? mem_printf("%.*s", *container ? INT32_MAX : 12,
					   *container ? container : value)
			      : mem_strdup("[host]");
	if (!*value)
		return mem_strdup(FRAME_LOST);
	if (maker->page->kind == PAGE_PROCESSES)
		return mem_printf("%s (%s)", label_in(maker, labels, LABEL_PROCESS), value);
	return mem_strdup(value);
}

static void add_owner(struct maker *maker, const struct tally_row *sums)
{
	const char *value = label_in(maker, sums->example, kinds[maker->page->kind].key);
	const char *note = label_in(maker, sums->example, kinds[maker->page->kind].note_heading);

	add_row(maker,
		(struct sheet_row){ mem_strdup(value), owner_name(maker, sums->example, value),
				    mem_strdup(note), mem_strdup(value), .total = sums->total[0] });
}

static void add_lines(struct maker *maker)
{
	const struct view *view = maker->view;
	AUTO(tally_free) struct tally lines = { 0 };
	size_t count = 0;

	tally_make(&lines, view, BY_LINE, NULL);
	tally_sort(&lines, true);
	VEC_FOREACH(sums, &lines.rows) {
		const struct view_frame *frame = view_frame(view, sums->example);
		const char *file = view_text(view, frame->file);

		if (!frame->line ||
		    strcmp(view_text(view, frame->name), maker->page->function) != 0)
			continue;
		if (!count)
			add_heading(maker, "Hottest lines");
		add_row(maker, (struct sheet_row){ mem_strdup(sums->name),
						   mem_printf("%s:%u", file, frame->line),
						   mem_strdup(""), NULL, sums->self[0],
						   sums->total[0], .has_self = true });
		if (++count == HOT_LINES)
			break;
	}
}

static void add_neighbours(struct maker *maker, const char *heading, bool callers)
{
	AUTO(tally_free) struct tally tally = { 0 };

	tally_neighbours(&tally, maker->view, maker->page->function, callers);
	tally_sort(&tally, true);
	if (tally.rows.count)
		add_heading(maker, heading);
	VEC_FOREACH(sums, &tally.rows)
		add_function(maker, sums, heading, false);
}

static void add_calls(struct maker *maker)
{
	AUTO(tally_free) struct tally tally = { 0 };

	tally_make(&tally, maker->view, BY_FUNCTION, NULL);
	VEC_FOREACH(sums, &tally.rows) {
		if (!strcmp(sums->name, maker->page->function))
			add_function(maker, sums, "", true);
	}
	if (maker->sheet->rows.count)
		free(TAKE(maker->sheet->rows.items[0].opens));
	add_lines(maker);
	add_neighbours(maker, "Callers", true);
	add_neighbours(maker, "Callees", false);
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct sheet_row *)a)->name, ((const struct sheet_row *)b)->name);
}

static void add_table(struct maker *maker, enum order order)
{
	const char *key = kinds[maker->page->kind].key;
	AUTO(tally_free) struct tally tally = { 0 };

	tally_make(&tally, maker->view, key ? BY_LABEL : BY_FUNCTION, key);
	tally_sort(&tally, order == ORDER_TOTAL);
	VEC_FOREACH(sums, &tally.rows) {
		if (key)
			add_owner(maker, sums);
		else
			add_function(maker, sums, "", true);
	}
	if (order == ORDER_NAME)
		VEC_SORT(&maker->sheet->rows, compare_names);
}

void sheet_make(struct sheet *sheet, const struct view *view, const struct page *page,
		enum order order)
{
	// It shares all but its list of stacks.
	struct view scoped = *view;
	struct maker maker = { .sheet = sheet, .view = &scoped, .page = page };

	memset(&scoped.stacks, 0, sizeof(scoped.stacks));
	VEC_FOREACH(stack, &view->stacks) {
		if (page->scope_key && strcmp(label_in(&maker, stack->labels, page->scope_key),
					      page->scope_value) != 0)
			continue;
		VEC_PUSH(&scoped.stacks, *stack);
		sheet->whole += stack->value;
	}
	sheet->name_heading = kinds[page->kind].name_heading;
	sheet->note_heading = kinds[page->kind].note_heading;
	maker.has_expression = page->filter && !regcomp(&maker.expression, page->filter,
							REG_EXTENDED | REG_NOSUB | REG_ICASE);
	if (page->kind == PAGE_CALLS)
		add_calls(&maker);
	else
		add_table(&maker, order);
	if (maker.has_expression)
		regfree(&maker.expression);
	VEC_FREE(&scoped.stacks);
}

void sheet_free(struct sheet *sheet)
{
	VEC_FOREACH(row, &sheet->rows)
		row_free(row);
	VEC_FREE(&sheet->rows);
	sheet->whole = 0;
}

size_t sheet_selected(const struct sheet *sheet, const struct page *page)
{
	size_t first = sheet->rows.count;

	for (size_t i = sheet->rows.count; i--;) {
		const char *key = sheet->rows.items[i].key;

		if (key && page->selected && !strcmp(key, page->selected))
			return i;
		if (key)
			first = i;
	}
	return first;
}

struct page page_opened(const struct page *from, const struct sheet_row *row)
{
	const char *key = kinds[from->kind].key;

	if (key)
		return (struct page){ PAGE_FUNCTIONS, mem_strdup(row->name), .scope_key = key,
				      .scope_value = mem_strdup(row->opens) };
	return (struct page){ PAGE_CALLS, mem_strdup(row->name), mem_strdup(row->opens),
			      from->scope_key,
			      .scope_value =
				      from->scope_key ? mem_strdup(from->scope_value) : NULL };
}

void page_free(struct page *page)
{
	free(page->title);
	free(page->function);
	free(page->scope_value);
	free(page->filter);
	free(page->selected);
}
