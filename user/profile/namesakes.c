#include "profile/namesakes.h"

#include "base/numbers.h"
#include "base/text.h"

struct place {
	const struct view_frame *frame;
	const char *file; // as much of its path as is compared
	const char *extension;
	uint32_t index;
};

static int compare_groups(const struct place *a, const struct place *b)
{
	return COMPARE(a->frame->name, b->frame->name) ?: strcmp(a->extension, b->extension);
}

static int compare_places(const void *a, const void *b)
{
	return compare_groups(a, b)
		       ?: strcmp(((const struct place *)a)->file, ((const struct place *)b)->file);
}

// Two builds may be in different folders. Otherwise the last folder counts, as for __init__.py.
static const char *short_path(const struct view *view, const char *path)
{
	const char *start = text_basename(path);

	if (view->compares || start == path)
		return start;
	for (start--; start > path && start[-1] != '/';)
		start--;
	return start;
}

// One function has lines in several files if its body includes them, so such files are different
// functions' only if those start on different lines.
static bool are_distinct(const struct place *first, const struct place *last)
{
	const char *extension = first->extension;
	bool may_be_included = text_starts_with(extension, ".h") ||
			       text_starts_with(extension, ".in") || !strcmp(extension, ".def");

	return strcmp(first->file, last->file) != 0 &&
	       (!may_be_included || first->frame->start_line != last->frame->start_line);
}

static void rename_group(struct view *view, const struct place *first, const struct place *end,
			 struct pool *added, uint32_t *names)
{
	AUTO(pool_free) struct pool files = { 0 };
	AUTO(pool_free) struct pool basenames = { 0 };

	for (const struct place *place = first; place < end; place++) {
		pool_add_string(&files, place->file);
		pool_add_string(&basenames, text_basename(place->file));
	}
	bool needs_folder = pool_count(&files) > pool_count(&basenames);

	for (const struct place *place = first; place < end; place++) {
		AUTO_FREE char *name =
			mem_printf("%s (%s)", view_text(view, place->frame->name),
				   needs_folder ? place->file : text_basename(place->file));

		names[place->index] = UINT32_MAX - pool_add_string(added, name);
	}
}

static void rename_processes(const struct view *view, struct pool *added, uint32_t *names)
{
	AUTO_FREE bool *is_function = mem_alloc(pool_count(&view->texts), sizeof(bool));

	for (uint32_t i = 0; i < pool_count(&view->frames); i++)
		is_function[view_frame(view, i)->name] |= view_frame(view, i)->kind != VIEW_PROCESS;
	for (uint32_t i = 0; i < pool_count(&view->frames); i++) {
		const struct view_frame *frame = view_frame(view, i);

		if (frame->kind != VIEW_PROCESS || !is_function[frame->name])
			continue;
		AUTO_FREE char *name = mem_printf("%s [process]", view_text(view, frame->name));

		names[i] = UINT32_MAX - pool_add_string(added, name);
	}
}

uint32_t *view_distinct_names(struct view *view)
{
	uint32_t count = pool_count(&view->frames);
	uint32_t *names = mem_alloc(count, sizeof(*names));
	AUTO_VEC VEC(struct place) places = { 0 };
	// Places point into the view's texts, so those grow only at the end.
	AUTO(pool_free) struct pool added = { 0 };

	for (uint32_t i = 0; i < count; i++) {
		const struct view_frame *frame = view_frame(view, i);
		const char *file = short_path(view, view_text(view, frame->file));

		names[i] = frame->name;
		if (*file)
			VEC_PUSH(&places,
				 { frame, file, strrchr(text_basename(file), '.') ?: "", i });
	}
	VEC_SORT(&places, compare_places);
	for (size_t first = 0, end = 0; first < places.count; first = end) {
		while (end < places.count &&
		       !compare_groups(&places.items[first], &places.items[end]))
			end++;
		if (are_distinct(&places.items[first], &places.items[end - 1]))
			rename_group(view, places.items + first, places.items + end, &added, names);
	}
	rename_processes(view, &added, names);
	for (uint32_t i = 0; i < count; i++) {
		if (UINT32_MAX - names[i] < pool_count(&added))
			names[i] = pool_add_string(&view->texts,
						   pool_get(&added, UINT32_MAX - names[i]));
	}
	return names;
}
