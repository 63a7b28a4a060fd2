#include "profile/moments.h"

#include <math.h>

#include "base/numbers.h"
#include "profile/change.h"

// A burst runs at more than this many times the mean rate.
#define FUNCTION_FACTOR 4
#define TOTAL_FACTOR 1.5
// Chance gives this in about one stretch of 500 million.
#define MIN_SURPRISE 20
#define MIN_TICKS 8

static int compare_times(const void *a, const void *b)
{
	return COMPARE(((const struct moment *)a)->start_ms, ((const struct moment *)b)->start_ms);
}

static int compare_leaves(const void *a, const void *b)
{
	return COMPARE(((const struct moment *)a)->leaf, ((const struct moment *)b)->leaf)
		       ?: compare_times(a, b);
}

void moments_make(const struct view *view, const struct profile *profile, struct moments *out)
{
	AUTO_FREE double *weights = mem_alloc(profile_sample_count(profile), sizeof(*weights));
	AUTO_FREE uint32_t *stacks =
		mem_alloc(profile_sample_count(profile), sizeof(*stacks)); // plus 1

	for (uint32_t i = 0; i < view->stacks.count; i++)
		stacks[view->stacks.items[i].sample] = i + 1;
	VEC_FOREACH(span, &profile->timeline.spans)
		weights[span->sample] += (double)span->weight;
	VEC_FOREACH(span, &profile->timeline.spans) {
		if (!stacks[span->sample])
			continue;
		const struct view_stack *stack = &view->stacks.items[stacks[span->sample] - 1];

		VEC_PUSH(out, { span->start_ms, span->length_ms, view_leaf(view, stack)->name,
				fabs((double)stack->value) * (double)span->weight /
					weights[span->sample] });
	}
	VEC_SORT(out, compare_times);
}

uint32_t moments_leader(const struct view *view, const struct moments *moments, int64_t start_ms,
			int64_t end_ms, double *value, double *total)
{
	AUTO_FREE double *sums = mem_alloc(pool_count(&view->texts), sizeof(*sums));
	uint32_t leader = 0;

	*total = 0;
	for (const struct moment *at = moments->items;
	     at < moments->items + moments->count && at->start_ms < end_ms; at++) {
		int64_t inside_ms =
			MIN(at->start_ms + at->length_ms, end_ms) - MAX(at->start_ms, start_ms);

		if (inside_ms <= 0)
			continue;
		double part = at->value * (double)inside_ms / at->length_ms;

		*total += part;
		sums[at->leaf] += part;
		leader = sums[at->leaf] > sums[leader] ? at->leaf : leader;
	}
	*value = sums[leader];
	return leader;
}

struct search {
	double ticks_per_value;
	double length_ms;
	VEC(struct burst) found;
};

static void consider(struct search *search, struct burst burst, double ticks, double mean_rate)
{
	double expected = mean_rate * (double)(burst.end_ms - burst.start_ms);

	if (ticks < MIN_TICKS || ticks <= expected)
		return;
	burst.value = ticks / search->ticks_per_value;
	burst.surprise = ticks * log(ticks / expected) - (ticks - expected);
	if (burst.surprise >= MIN_SURPRISE)
		VEC_PUSH(&search->found, burst);
}

// A run goes on while it has more ticks than `factor` times the mean rate gives, and the burst is
// its start up to where it was furthest ahead.
static void scan(struct search *search, const struct moment *first, const struct moment *end,
		 bool is_total)
{
	double factor = is_total ? TOTAL_FACTOR : FUNCTION_FACTOR;
	struct burst best = { 0 };
	double mean_rate = 0;
	double best_lead = 0;
	double best_ticks = 0;
	double ticks = 0;

	for (const struct moment *at = first; at < end; at++)
		mean_rate += at->value * search->ticks_per_value / search->length_ms;
	for (const struct moment *at = first; at < end; at++) {
		if (ticks <= factor * mean_rate * (double)(at->start_ms - best.start_ms) ||
		    at == first) {
			consider(search, best, best_ticks, mean_rate);
			best = (struct burst){ at->start_ms, at->start_ms,
					       .leaf = is_total ? 0 : at->leaf };
			ticks = best_ticks = best_lead = 0;
		}
		int64_t end_ms = MAX(at->start_ms + at->length_ms, best.end_ms);

		ticks += at->value * search->ticks_per_value;
		double lead = ticks - factor * mean_rate * (double)(end_ms - best.start_ms);

		if (lead > best_lead) {
			best_lead = lead;
			best_ticks = ticks;
			best.end_ms = end_ms;
		}
	}
	consider(search, best, best_ticks, mean_rate);
}

static int compare_surprises(const void *a, const void *b)
{
	return COMPARE(((const struct burst *)b)->surprise, ((const struct burst *)a)->surprise);
}

static int compare_starts(const void *a, const void *b)
{
	return COMPARE(((const struct burst *)a)->start_ms, ((const struct burst *)b)->start_ms);
}

size_t moments_find_bursts(const struct view *view, const struct moments *moments,
			   int64_t length_ms, struct burst bursts[MAX_BURSTS])
{
	struct search search = { .ticks_per_value = change_ticks_per_value(view, SIDE_AFTER),
				 .length_ms = (double)length_ms };
	AUTO_VEC struct moments sorted = { 0 };
	size_t count = 0;

	if (!moments->count)
		return 0;
	scan(&search, moments->items, moments->items + moments->count, true);
	VEC_APPEND(&sorted, moments->items, moments->count);
	VEC_SORT(&sorted, compare_leaves);
	for (size_t first = 0, end = 0; first < sorted.count; first = end) {
		while (end < sorted.count && sorted.items[end].leaf == sorted.items[first].leaf)
			end++;
		scan(&search, sorted.items + first, sorted.items + end, false);
	}
	// Of those that overlap, the least likely stands for all.
	VEC_SORT(&search.found, compare_surprises);
	VEC_FOREACH(burst, &search.found) {
		bool is_new = count < MAX_BURSTS;

		for (size_t i = 0; i < count; i++)
			is_new &= burst->end_ms <= bursts[i].start_ms ||
				  burst->start_ms >= bursts[i].end_ms;
		if (is_new)
			bursts[count++] = *burst;
	}
	VEC_FREE(&search.found);
	qsort(bursts, count, sizeof(*bursts), compare_starts);
	return count;
}
