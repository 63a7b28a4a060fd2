#include "profile/totals.h"

#include "base/numbers.h"

struct tally {
	struct function_total sums;
	uint32_t last_sample; // that counted, plus one
};

static void add_sample(const struct profile *profile, uint32_t sample, int64_t value,
		       struct tally *by_name)
{
	size_t depth;
	const uint32_t *stack =
		profile_stack(profile, profile_sample(profile, sample)->stack, &depth);

	for (size_t level = 0; level < depth; level++) {
		size_t line_count;
		const struct profile_line *lines =
			profile_lines(profile, stack[level], &line_count);

		for (size_t i = 0; i < line_count; i++) {
			uint32_t name = profile_function(profile, lines[i].function)->name;
			struct tally *tally = &by_name[name];

			tally->sums.name = name;
			if (!level && !i)
				tally->sums.self += value;
			if (tally->last_sample <= sample)
				tally->sums.total += value;
			tally->last_sample = sample + 1;
		}
	}
}

static int compare_totals(const void *a, const void *b)
{
	const struct function_total *left = a;
	const struct function_total *right = b;

	return COMPARE(right->self, left->self) ?:
		       COMPARE(right->total, left->total) ?: COMPARE(left->name, right->name);
}

void profile_function_totals(const struct profile *profile, size_t value_index,
			     struct function_totals *out)
{
	uint32_t name_count = pool_count(&profile->strings);
	AUTO_FREE struct tally *by_name = mem_alloc(name_count, sizeof(*by_name));

	for (uint32_t sample = 0; sample < profile_sample_count(profile); sample++)
		add_sample(profile, sample, profile_values(profile, sample)[value_index], by_name);
	for (uint32_t name = 0; name < name_count; name++) {
		if (by_name[name].last_sample)
			VEC_PUSH(out, by_name[name].sums);
	}
	VEC_SORT(out, compare_totals);
}
