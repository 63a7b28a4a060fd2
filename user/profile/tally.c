#include "profile/tally.h"

#include "base/numbers.h"

enum tally_by tally_by_word(const char *word)
{
	static const char *const words[] = { [BY_FUNCTION] = "function",
					     [BY_LINE] = "line",
					     [BY_FILE] = "file",
					     [BY_MODULE] = "module" };
	enum tally_by by = BY_FUNCTION;

	while (by < BY_LABEL && strcmp(word, words[by]) != 0)
		by++;
	return by;
}

static uint32_t find_row(struct tally *tally, const char *name, uint32_t example)
{
	uint32_t row = pool_add_string(&tally->names, name);

	if (row == tally->rows.count)
		VEC_PUSH(&tally->rows,
			 { .name = pool_get(&tally->names, row), .example = example });
	return row;
}

static char *describe_line(const struct view *view, const struct view_frame *frame)
{
	const char *name = view_text(view, frame->offset ?: frame->name);

	if (frame->line)
		return mem_printf("%s %s:%u", name, view_text(view, frame->file), frame->line);
	return mem_printf("%s%s%s", name, frame->file ? " " : "", view_text(view, frame->file));
}

static uint32_t row_of_frame(struct tally *tally, const struct view *view, enum tally_by by,
			     uint32_t index)
{
	const struct view_frame *frame = view_frame(view, index);

	if (by == BY_FUNCTION || frame->kind == VIEW_GAP)
		return find_row(tally, view_text(view, frame->name), index);
	if (by == BY_LINE) {
		AUTO_FREE char *line = describe_line(view, frame);

		return find_row(tally, line, index);
	}
	uint32_t text = by == BY_FILE ? frame->file : frame->module;

	return find_row(tally, text ? view_text(view, text) : "[unknown]", index);
}

static void tally_frames(struct tally *tally, const struct view *view, enum tally_by by)
{
	// Both hold an index plus one. There are no more rows than frames.
	AUTO_FREE uint32_t *rows = mem_alloc(pool_count(&view->frames), sizeof(*rows));
	AUTO_FREE uint32_t *last_stacks =
		mem_alloc(pool_count(&view->frames), sizeof(*last_stacks));

	for (uint32_t index = 0; index < view->stacks.count; index++) {
		const struct view_stack *stack = &view->stacks.items[index];
		AUTO_FREE uint32_t *path = view_frames(view, stack);

		for (uint32_t level = 0; level < stack->depth; level++) {
			if (!rows[path[level]])
				rows[path[level]] = row_of_frame(tally, view, by, path[level]) + 1;

			uint32_t row = rows[path[level]] - 1;

			if (last_stacks[row] <= index)
				tally->rows.items[row].total[stack->side] += stack->value;
			last_stacks[row] = index + 1;
			if (level + 1 == stack->depth)
				tally->rows.items[row].self[stack->side] += stack->value;
		}
	}
}

static void tally_labels(struct tally *tally, const struct view *view, const char *key)
{
	VEC_FOREACH(stack, &view->stacks) {
		uint32_t value = view_label(view, stack->labels, key);
		uint32_t row =
			find_row(tally, value ? view_text(view, value) : "[none]", stack->labels);

		tally->rows.items[row].self[stack->side] += stack->value;
		tally->rows.items[row].total[stack->side] += stack->value;
	}
}

void tally_make(struct tally *tally, const struct view *view, enum tally_by by, const char *label)
{
	if (by == BY_LABEL)
		tally_labels(tally, view, label);
	else
		tally_frames(tally, view, by);
}

void tally_neighbours(struct tally *tally, const struct view *view, const char *name, bool callers)
{
	AUTO_FREE uint32_t *last_stacks =
		mem_alloc(pool_count(&view->frames), sizeof(*last_stacks));
	uint32_t text;

	if (!pool_find(&view->texts, name, strlen(name), &text))
		return;
	for (uint32_t index = 0; index < view->stacks.count; index++) {
		const struct view_stack *stack = &view->stacks.items[index];
		AUTO_FREE uint32_t *path = view_frames(view, stack);

		for (uint32_t level = 1; level < stack->depth; level++) {
			if (view_frame(view, path[level - !callers])->name != text)
				continue;
			uint32_t row =
				row_of_frame(tally, view, BY_FUNCTION, path[level - callers]);

			if (last_stacks[row] <= index)
				tally->rows.items[row].total[stack->side] += stack->value;
			last_stacks[row] = index + 1;
		}
	}
}

static int compare_self(const void *left, const void *right)
{
	const struct tally_row *a = left;
	const struct tally_row *b = right;
	int order = COMPARE(llabs(b->self[0]), llabs(a->self[0]));

	order = order ?: COMPARE(llabs(b->total[0]), llabs(a->total[0]));
	return order ?: strcmp(a->name, b->name);
}

static int compare_total(const void *left, const void *right)
{
	const struct tally_row *a = left;
	const struct tally_row *b = right;

	return COMPARE(llabs(b->total[0]), llabs(a->total[0])) ?: compare_self(a, b);
}

void tally_sort(struct tally *tally, bool by_total)
{
	VEC_SORT(&tally->rows, by_total ? compare_total : compare_self);
}

void tally_free(struct tally *tally)
{
	pool_free(&tally->names);
	VEC_FREE(&tally->rows);
}
