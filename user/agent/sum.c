#include "agent/sum.h"

#include "capture/result.h"

static size_t memory_of(const struct merger *merger)
{
	const struct profile *sum = merger->sum;

	return pool_memory(&merger->mappings) + pool_memory(&merger->locations) +
	       pool_memory(&sum->strings) + pool_memory(&sum->functions) +
	       pool_memory(&sum->line_lists) + pool_memory(&sum->stacks) +
	       pool_memory(&sum->label_sets) + pool_memory(&sum->samples) +
	       sum->mappings.capacity * sizeof(struct profile_mapping) +
	       sum->locations.capacity * sizeof(struct profile_location) +
	       sum->values.capacity * sizeof(int64_t);
}

bool sum_is_full(const struct sum *sum)
{
	return sum->room->used_bytes > sum->room->max_bytes;
}

void sum_add(struct sum *sum, const struct profile *profile, const struct filter *filter,
	     const struct label_pairs *fixed)
{
	AUTO_DESTROY(profile) struct profile *chosen = NULL;
	AUTO_DESTROY(profile) struct profile *reduced = NULL;
	struct excerpt_style style = { 0 };
	struct sum_room *room = sum->room;

	if (filter && filter->labels.count) {
		profile = chosen = excerpt_make(profile, NULL, 0, &style);
		filter_by_labels(filter, chosen);
	}
	if (room->used_bytes / 2 > room->max_bytes)
		style = (struct excerpt_style){ .is_lost = true, .added = fixed };
	else if (sum_is_full(sum))
		style = (struct excerpt_style){ 1, .reason = stack_end_name(END_MEMORY_BUDGET) };
	if (sum_is_full(sum))
		room->shed_samples += (uint64_t)profile_total(profile, 0);
	// The merger would copy the frames of the samples that were left out too.
	if (chosen || sum_is_full(sum))
		profile = reduced = excerpt_make(profile, NULL, 0, &style);

	// It fails only for different sample types, which the slices of one capture never have.
	if (merger_add(&sum->merger, profile, NULL))
		return;
	room->used_bytes -= sum->bytes;
	sum->bytes = memory_of(&sum->merger);
	room->used_bytes += sum->bytes;
}

void sum_free(struct sum *sum)
{
	merger_free(&sum->merger);
	sum->room->used_bytes -= sum->bytes;
	sum->bytes = 0;
}
