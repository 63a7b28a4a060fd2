// The page gets the stacks, not a tree: it filters, inverts and merges them itself, and only as
// far as it draws. page/data.js reads what is written here.
#include "format/html.h"

#include <json-c/json.h>

#include "base/numbers.h"
#include "format/print.h"
#include "profile/change.h"
#include "profile/fractions.h"

#define PAGE_FILE(name) ".incbin \"user/format/page/" name "\"\n"
#define EMBED(symbol, files)                                                                       \
	__asm__(".pushsection .rodata\n" #symbol ":\n" files ".byte 0\n.popsection\n");            \
	extern const char symbol[] __attribute__((visibility("hidden")))

// clang-format off
EMBED(page_frame, PAGE_FILE("page.html"));
EMBED(page_style, PAGE_FILE("page.css"));
EMBED(page_script, PAGE_FILE("data.js") PAGE_FILE("stacks.js") PAGE_FILE("measure.js")
	PAGE_FILE("graph.js") PAGE_FILE("tooltip.js") PAGE_FILE("table.js") PAGE_FILE("filters.js")
	PAGE_FILE("address.js") PAGE_FILE("main.js"));
// clang-format on

// The 64 characters from here on mean nothing to HTML.
#define FIRST_DIGIT '?'
#define MORE_DIGITS 32

struct path {
	const uint32_t *frames;
	uint32_t depth;
	const struct view_stack *stack;
};

// Five bits to a character, the lowest first. Denser codes make the page slower to open.
static void put_number(struct buffer *out, uint64_t number)
{
	for (; number >= MORE_DIGITS; number /= MORE_DIGITS)
		VEC_PUSH(out, (uint8_t)(FIRST_DIGIT + MORE_DIGITS + number % MORE_DIGITS));
	VEC_PUSH(out, (uint8_t)(FIRST_DIGIT + number));
}

static uint32_t shared_depth(const struct path *a, const struct path *b)
{
	uint32_t depth = 0;

	while (depth < MIN(a->depth, b->depth) && a->frames[depth] == b->frames[depth])
		depth++;
	return depth;
}

static int compare_paths(const void *left, const void *right)
{
	const struct path *a = left;
	const struct path *b = right;
	uint32_t shared = shared_depth(a, b);

	if (shared < MIN(a->depth, b->depth))
		return COMPARE(a->frames[shared], b->frames[shared]);
	return COMPARE(a->depth, b->depth) ?: COMPARE(a->stack, b->stack);
}

static void put_tables(const struct view *view, struct buffer *out)
{
	put_number(out, pool_count(&view->frames));
	for (uint32_t i = 0; i < pool_count(&view->frames); i++) {
		const struct view_frame *frame = view_frame(view, i);
		uint32_t fields[] = { frame->name,   frame->file, frame->module,
				      frame->offset, frame->line, frame->kind };

		for (size_t j = 0; j < ARRAY_LEN(fields); j++)
			put_number(out, fields[j]);
	}
	put_number(out, pool_count(&view->label_sets));
	for (uint32_t i = 0; i < pool_count(&view->label_sets); i++) {
		const struct view_label *labels = pool_get(&view->label_sets, i);
		size_t count = pool_size(&view->label_sets, i) / sizeof(*labels);

		put_number(out, count);
		for (size_t j = 0; j < count; j++) {
			put_number(out, labels[j].key);
			put_number(out, labels[j].value);
		}
	}
}

// Sorted, so that each stack need only say how it differs from the one before.
static void put_stacks(const struct view *view, struct buffer *out)
{
	AUTO_VEC VEC(struct path) paths = { 0 };

	VEC_FOREACH(stack, &view->stacks) {
		struct path path = { .stack = stack };

		path.frames = view_path(view, stack, &path.depth);
		VEC_PUSH(&paths, path);
	}
	VEC_SORT(&paths, compare_paths);
	put_number(out, paths.count);
	put_number(out, view->paths.count);
	VEC_FOREACH(path, &paths) {
		uint32_t shared = path == paths.items ? 0 : shared_depth(path, path - 1);

		put_number(out, shared);
		put_number(out, path->depth - shared);
		for (uint32_t i = shared; i < path->depth; i++)
			put_number(out, path->frames[i]);
		put_number(out, path->stack->labels);
		put_number(out, path->stack->side + 2U * (path->stack->value < 0));
		put_number(out, (uint64_t)llabs(path->stack->value));
	}
}

static json_object *describe_side(const struct presentation *shown, const struct view *view,
				  enum side side)
{
	AUTO_FREE char *title = presentation_title(shown, view, side);
	AUTO_FREE char *summary = presentation_summary(shown, view, side);
	json_object *about = json_object_new_object();

	json_object_object_add(about, "title", json_object_new_string(title));
	json_object_object_add(about, "summary", json_object_new_string(summary));
	json_object_object_add(about, "whole", json_object_new_int64(view->sides[side].whole));
	json_object_object_add(about, "ticksPerValue",
			       json_object_new_double(change_ticks_per_value(view, side)));
	return about;
}

static void put_about(const struct presentation *shown, const struct view *view, struct buffer *out)
{
	json_object *about = json_object_new_object();
	json_object *sides = json_object_new_array();
	json_object *texts = json_object_new_array();

	json_object_array_add(sides, describe_side(shown, view, SIDE_AFTER));
	if (view->compares)
		json_object_array_add(sides, describe_side(shown, view, SIDE_BEFORE));
	for (uint32_t i = 0; i < pool_count(&view->texts); i++)
		json_object_array_add(texts, json_object_new_string(view_text(view, i)));
	json_object_object_add(about, "sides", sides);
	json_object_object_add(about, "texts", texts);
	json_object_object_add(about, "unit", json_object_new_string(view_text(view, view->unit)));
	json_object_object_add(
		about, "decimals",
		json_object_new_int(MAX(fractions_decimals(view_text(view, view->unit)), 0)));
	json_object_object_add(about, "absolute", json_object_new_boolean(view->is_absolute));
	json_object_object_add(about, "inverted", json_object_new_boolean(shown->inverted));
	json_object_object_add(about, "noiseSigmas", json_object_new_int(NOISE_SIGMAS));

	// With no `<`, nothing in a name can end the element or start a comment in it.
	for (const char *at = json_object_to_json_string_ext(about, JSON_C_TO_STRING_NOSLASHESCAPE);
	     *at; at++) {
		if (*at == '<')
			print_text(out, "\\u003c");
		else
			VEC_PUSH(out, (uint8_t)*at);
	}
	json_object_put(about);
}

// Copies the page's frame up to the mark, and moves past it.
static void put_until(const char **rest, const char *mark, struct buffer *out)
{
	const char *found = strstr(*rest, mark);

	buffer_put(out, *rest, (size_t)(found - *rest));
	*rest = found + strlen(mark);
}

int html_write(const struct presentation *shown, struct buffer *out, struct error *err)
{
	AUTO(view_free) struct view view = { 0 };
	const char *rest = page_frame;
	int ret = presentation_view(shown, &view, err);

	if (ret)
		return ret;
	put_until(&rest, "@STYLE@", out);
	print_text(out, page_style);
	put_until(&rest, "@ABOUT@", out);
	put_about(shown, &view, out);
	put_until(&rest, "@NUMBERS@", out);
	put_tables(&view, out);
	put_stacks(&view, out);
	put_until(&rest, "@SCRIPT@", out);
	print_text(out, page_script);
	print_text(out, rest);
	return 0;
}
