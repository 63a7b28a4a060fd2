#include "top/recent.h"

#include "base/numbers.h"
#include "profile/merge.h"
#include "profile/sample_types.h"

static void push(struct profile_list *list, struct profile *profile)
{
	if (list->count == RECENT_SECONDS) {
		profile_destroy(list->items[0]);
		memmove(list->items, list->items + 1, --list->count * sizeof(struct profile *));
	}
	VEC_PUSH(list, profile);
}

static void empty(struct profile_list *list)
{
	VEC_FOREACH(profile, list)
		profile_destroy(*profile);
	VEC_FREE(list);
}

void recent_add(struct recent *recent, struct profile *profile)
{
	push(recent->is_paused ? &recent->held : &recent->shown, profile);
}

void recent_set_paused(struct recent *recent, bool is_paused)
{
	recent->is_paused = is_paused;
	if (is_paused)
		return;
	VEC_FOREACH(profile, &recent->held)
		push(&recent->shown, *profile);
	VEC_FREE(&recent->held);
}

void recent_clear(struct recent *recent)
{
	empty(&recent->shown);
	empty(&recent->held);
}

static size_t first_of(const struct recent *recent, size_t seconds)
{
	return recent->shown.count - MIN(seconds, recent->shown.count);
}

// A capture's profiles have one set of sample types and small values, so nothing here can fail.
void recent_view(const struct recent *recent, size_t seconds, struct view *view)
{
	for (size_t i = first_of(recent, seconds), type; i < recent->shown.count; i++) {
		const struct profile *profile = recent->shown.items[i];

		if (!sample_type_choose(profile, NULL, &type, NULL))
			view_add(view, SIDE_AFTER, profile,
				 (type + recent->type_turns) % profile->sample_types.count, NULL);
	}
}

struct profile *recent_sum(const struct recent *recent, size_t seconds)
{
	AUTO(merger_free) struct merger merger = { 0 };

	for (size_t i = first_of(recent, seconds); i < recent->shown.count; i++)
		merger_add(&merger, recent->shown.items[i], NULL);
	return TAKE(merger.sum);
}
