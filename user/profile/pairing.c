#include "profile/pairing.h"

#include <math.h>

#include "base/hashmap.h"
#include "base/numbers.h"

#define MAX_CANDIDATES 32
// Of their self time, which two processes must have in the same functions.
#define MIN_OVERLAP 0.25

struct candidate {
	uint32_t frame;
	uint32_t paired_frame; // plus 1
	double totals[SIDE_COUNT];
	struct hashmap by_leaf; // a value for each name
};

struct candidates {
	struct pool frames;
	VEC(struct candidate) list;
};

static void candidates_free(struct candidates *candidates)
{
	VEC_FOREACH(candidate, &candidates->list)
		hashmap_free(&candidate->by_leaf);
	VEC_FREE(&candidates->list);
	pool_free(&candidates->frames);
}

static struct candidate *candidate_of(struct candidates *candidates, uint32_t frame)
{
	uint32_t index = pool_add(&candidates->frames, &frame, sizeof(frame));

	if (index == candidates->list.count)
		VEC_PUSH(&candidates->list, { .frame = frame });
	return &candidates->list.items[index];
}

static double overlap(const struct candidate *before, const struct candidate *after)
{
	double sum = 0;

	HASHMAP_FOREACH(entry, &before->by_leaf)
		sum += fmin((double)(uintptr_t)entry->value / before->totals[SIDE_BEFORE],
			    (double)(uintptr_t)hashmap_get(&after->by_leaf, entry->key) /
				    after->totals[SIDE_AFTER]);
	return sum;
}

static bool is_single(const struct candidate *candidate, enum side side)
{
	return !candidate->paired_frame && candidate->totals[side] > 0 &&
	       !(candidate->totals[!side] > 0);
}

// The largest of those that are not paired yet, or NULL.
static struct candidate *find_largest(struct candidates *candidates)
{
	struct candidate *largest = NULL;

	VEC_FOREACH(candidate, &candidates->list) {
		if (is_single(candidate, SIDE_BEFORE) &&
		    (!largest || candidate->totals[SIDE_BEFORE] > largest->totals[SIDE_BEFORE]))
			largest = candidate;
	}
	return largest;
}

static void find_partner(struct view *view, struct candidates *candidates, struct candidate *before)
{
	struct candidate *best = NULL;
	double most = MIN_OVERLAP;

	before->paired_frame = before->frame + 1;
	VEC_FOREACH(after, &candidates->list) {
		double shared = is_single(after, SIDE_AFTER) ? overlap(before, after) : 0;

		if (shared > most) {
			most = shared;
			best = after;
		}
	}
	if (!best)
		return;
	uint32_t old_name = view_frame(view, before->frame)->name;
	uint32_t new_name = view_frame(view, best->frame)->name;
	AUTO_FREE char *both =
		mem_printf("%s → %s", view_text(view, old_name), view_text(view, new_name));
	const struct view_frame frame = { pool_add_string(&view->texts, both),
					  .kind = VIEW_PROCESS };

	before->paired_frame = best->paired_frame =
		pool_add(&view->frames, &frame, sizeof(frame)) + 1;
	VEC_PUSH(&view->renamed, { old_name, frame.name });
	VEC_PUSH(&view->renamed, { new_name, frame.name });
}

void view_pair_processes(struct view *view)
{
	AUTO(candidates_free) struct candidates candidates = { 0 };
	struct candidate *candidate;

	VEC_FOREACH(stack, &view->stacks) {
		if (!stack->has_process)
			continue;
		uint32_t leaf = view_leaf(view, stack)->name;
		uintptr_t value = (uintptr_t)llabs(stack->value);

		candidate = candidate_of(&candidates, stack->process);
		candidate->totals[stack->side] += (double)value;
		hashmap_put(&candidate->by_leaf, leaf,
			    (void *)((uintptr_t)hashmap_get(&candidate->by_leaf, leaf) + value));
	}
	for (int i = 0; i < MAX_CANDIDATES && (candidate = find_largest(&candidates)); i++)
		find_partner(view, &candidates, candidate);
	VEC_FOREACH(stack, &view->stacks) {
		if (stack->has_process &&
		    (candidate = candidate_of(&candidates, stack->process))->paired_frame)
			stack->process = candidate->paired_frame - 1;
	}
}
