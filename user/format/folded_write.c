#include "base/numbers.h"
#include "base/text.h"
#include "format/folded.h"
#include "format/print.h"
#include "format/quantity.h"
#include "profile/fractions.h"

struct row {
	const struct pool *names;
	const uint32_t *frames;
	size_t depth;
	int64_t counts[SIDE_COUNT];
};

// Stacks are merged and sorted as lists of small numbers, since names can be very long.
struct folder {
	const struct view *view;
	struct pool names;    // as they are written
	uint32_t *text_names; // by the view's text: its index in `names` plus one, or 0
	struct pool stacks;   // indexes in `names`, the root first
	VEC(struct row) rows; // by index in `stacks`
	VEC(uint32_t) frames; // of the stack being put together
};

static void push_frame(struct folder *folder, const struct view_frame *frame)
{
	uint32_t text = frame->offset ?: frame->name;
	uint32_t *known = &folder->text_names[text];

	if (!*known) {
		AUTO_FREE char *name = mem_strdup(view_text(folder->view, text));

		for (char *next = strchr(name, ';'); next; next = strchr(next, ';'))
			*next = ':';
		*known = pool_add_string(&folder->names, name) + 1;
	}
	VEC_PUSH(&folder->frames, *known - 1);
}

static void fold_stack(struct folder *folder, const struct view_stack *stack)
{
	const struct view *view = folder->view;
	AUTO_FREE uint32_t *path = view_frames(view, stack);

	folder->frames.count = 0;
	if (stack->has_process)
		push_frame(folder, view_frame(view, stack->process));
	for (size_t i = 0; i < stack->depth; i++)
		push_frame(folder, view_frame(view, path[i]));

	uint32_t index = pool_add(&folder->stacks, folder->frames.items,
				  folder->frames.count * sizeof(uint32_t));

	if (index == folder->rows.count)
		VEC_PUSH(&folder->rows, { &folder->names, pool_get(&folder->stacks, index),
					  .depth = folder->frames.count });
	folder->rows.items[index].counts[stack->side] += stack->value;
}

// The type that the profile prefers, or else the first that is a count. Somebody else's profile may
// have neither. Go's profile of allocations prefers bytes, and scripts expect its counts.
static const char *count_type(const struct profile *profile)
{
	const char *preferred = profile_string(profile, profile->default_sample_type);

	if (*preferred && strcmp(preferred, "alloc_space") != 0)
		return NULL;
	VEC_FOREACH(type, &profile->sample_types) {
		if (fractions_decimals(profile_string(profile, type->unit)) != NOT_A_COUNT)
			return profile_string(profile, type->type);
	}
	return NULL;
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left;
	const struct row *b = right;

	for (size_t i = 0; i < MIN(a->depth, b->depth); i++) {
		if (a->frames[i] != b->frames[i])
			return strcmp(pool_get(a->names, a->frames[i]),
				      pool_get(b->names, b->frames[i]));
	}
	return COMPARE(a->depth, b->depth);
}

// A reader drops a line that starts with `# ` or `// ` and has no `;`. A `;` after it adds no
// frame.
static bool looks_like_comment(const struct row *row)
{
	const char *name = pool_get(row->names, row->frames[0]);

	name += strspn(name, " ");
	size_t mark = text_starts_with(name, "//") ? 2 : name[0] == '#';

	return row->depth == 1 && mark && (!name[mark] || name[mark] == ' ');
}

static void put_count(int64_t count, const char *unit, struct buffer *out)
{
	int decimals = fractions_decimals(unit);

	// With three decimal places, the point could be taken for a thousands separator.
	print_format(out, " %s%s", quantity_of(count, decimals > 0 ? unit : "").text,
		     count && decimals == 3 ? "0" : "");
}

static void put_row(const struct row *row, const struct view *view, struct buffer *out)
{
	for (size_t i = 0; i < row->depth; i++) {
		if (i)
			buffer_put(out, ";", 1);
		buffer_put(out, pool_get(row->names, row->frames[i]),
			   pool_size(row->names, row->frames[i]));
	}
	if (looks_like_comment(row))
		buffer_put(out, ";", 1);
	if (view->compares)
		put_count(row->counts[SIDE_BEFORE], view_text(view, view->unit), out);
	put_count(row->counts[SIDE_AFTER], view_text(view, view->unit), out);
	print_text(out, "\n");
}

int folded_write(const struct presentation *shown, struct buffer *out, struct error *err)
{
	struct presentation counted = *shown;
	AUTO(view_free) struct view view = { 0 };

	counted.sample_type = shown->sample_type ?: count_type(shown->sides[SIDE_AFTER].profile);
	int ret = presentation_view(&counted, &view, err);

	if (ret)
		return ret;
	AUTO_FREE uint32_t *text_names = mem_alloc(pool_count(&view.texts), sizeof(uint32_t));
	struct folder folder = { .view = &view, .text_names = text_names };

	VEC_FOREACH(stack, &view.stacks)
		fold_stack(&folder, stack);
	VEC_SORT(&folder.rows, compare_rows);
	VEC_FOREACH(row, &folder.rows) {
		if (row->counts[SIDE_AFTER] || row->counts[SIDE_BEFORE])
			put_row(row, &view, out);
	}
	pool_free(&folder.names);
	pool_free(&folder.stacks);
	VEC_FREE(&folder.rows);
	VEC_FREE(&folder.frames);
	return 0;
}
