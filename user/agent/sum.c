#include "agent/sum.h"

#include "base/numbers.h"
#include "capture/result.h"
#include "profile/excerpt.h"

static bool sum_is_full(const struct sum *sum)
{
	return sum->budget->used_bytes > sum->budget->max_bytes;
}

static struct profile *choose(const struct profile *profile, const struct filter *filter)
{
	const struct excerpt_style whole = { 0 };
	AUTO_DESTROY(profile) struct profile *copy = excerpt_make(profile, NULL, 0, &whole);

	filter_by_labels(filter, copy);
	// The frames of the samples that were left out would still take memory.
	return excerpt_make(copy, NULL, 0, &whole);
}

// The profile does not say how many samples gave a number of bytes or of events. Those count as one
// for each stack.
static uint64_t count_samples(const struct profile *profile)
{
	uint64_t sum = 0;

	for (uint32_t i = 0; i < profile_sample_count(profile); i++) {
		int64_t count = 1;

		for (size_t type = 0; type < profile->sample_types.count; type++) {
			const char *name =
				profile_string(profile, profile->sample_types.items[type].type);

			if (!strcmp(name, "samples") || !strcmp(name, "switches"))
				count = MAX(count, profile_values(profile, i)[type]);
		}
		sum += (uint64_t)count;
	}
	return sum;
}

void sum_add(struct sum *sum, const struct profile *profile, const struct label_pairs *fixed)
{
	AUTO_DESTROY(profile) struct profile *chosen = NULL;
	AUTO_DESTROY(profile) struct profile *reduced = NULL;
	struct excerpt_style style = { 0 };
	struct sum_budget *budget = sum->budget;

	if (sum->filter.labels.count)
		profile = chosen = choose(profile, &sum->filter);
	// The first profile is always taken whole, since the capture has bounded its size.
	bool sheds = sum_is_full(sum) ||
		     (budget->used_bytes &&
		      (budget->used_bytes + profile_memory(profile)) / 2 > budget->max_bytes);

	if (budget->used_bytes / 2 > budget->max_bytes)
		style = (struct excerpt_style){ .is_lost = true, .added = fixed };
	else if (sheds)
		style = (struct excerpt_style){ 1, .reason = stack_end_name(END_MEMORY_BUDGET) };
	if (sheds) {
		budget->shed_samples += count_samples(profile);
		profile = reduced = excerpt_make(profile, NULL, 0, &style);
	}

	// It fails only for different sample types, which the slices of one capture never have.
	if (merger_add(&sum->merger, profile, NULL))
		return;
	budget->used_bytes -= sum->bytes;
	sum->bytes = merger_memory(&sum->merger);
	budget->used_bytes += sum->bytes;
}

void sum_free(struct sum *sum)
{
	filter_free(&sum->filter);
	merger_free(&sum->merger);
	sum->budget->used_bytes -= sum->bytes;
	sum->bytes = 0;
}
