#include "profile/merge.h"

#include "base/numbers.h"
#include "profile/sample_types.h"

static void add_header(struct copier *copier)
{
	const struct profile *from = copier->from;
	struct profile *to = copier->to;
	AUTO_FREE bool *is_comment =
		mem_alloc(pool_count(&to->strings) + from->comments.count, sizeof(bool));

	if (!strcmp(profile_string(from, from->period_type.unit),
		    profile_string(to, to->period_type.unit)))
		to->period = MAX(to->period, from->period);
	if (from->time_ns && (!to->time_ns || from->time_ns < to->time_ns))
		to->time_ns = from->time_ns;
	if (__builtin_add_overflow(to->duration_ns, from->duration_ns, &to->duration_ns))
		to->duration_ns = INT64_MAX;
	VEC_FOREACH(comment, &to->comments)
		is_comment[*comment] = true;
	VEC_FOREACH(comment, &from->comments) {
		if (!is_comment[copy_string(copier, *comment)])
			VEC_PUSH(&to->comments, copy_string(copier, *comment));
	}
}

static void copy_samples(struct copier *copier, bool with_times)
{
	const struct profile *from = copier->from;
	size_t width = copier->to->sample_types.count;
	AUTO_FREE size_t *columns = mem_alloc(width, sizeof(*columns));
	AUTO_FREE int64_t *values = mem_alloc(width, sizeof(*values));
	AUTO_FREE uint32_t *indexes = mem_alloc(profile_sample_count(from), sizeof(*indexes));

	for (size_t i = 0; i < width; i++)
		sample_type_find(from, copier->to, i, &columns[i]);
	for (uint32_t index = 0; index < profile_sample_count(from); index++) {
		struct profile_sample sample = *profile_sample(from, index);

		for (size_t i = 0; i < width; i++)
			values[i] = profile_values(from, index)[columns[i]];
		sample.stack = copy_stack(copier, sample.stack);
		sample.labels = copy_labels(copier, sample.labels);
		indexes[index] = profile_add_sample(copier->to, sample, values);
	}
	if (with_times) {
		timeline_append(&copier->to->timeline, &from->timeline, indexes);
		return;
	}
	VEC_FREE(&copier->to->timeline.spans);
	copier->to->timeline = (struct timeline){ 0 };
}

// The weights of spans are in the unit of the last sample type.
static bool weighs_alike(const struct profile *sum, const struct profile *profile)
{
	size_t index;

	return timeline_exists(&sum->timeline) &&
	       sample_type_find(profile, sum, sum->sample_types.count - 1, &index) &&
	       index + 1 == profile->sample_types.count;
}

int merger_add(struct merger *merger, const struct profile *profile, struct error *err)
{
	bool is_first = !merger->sum;
	bool with_times = merger->max_spans && timeline_exists(&profile->timeline) &&
			  (is_first || weighs_alike(merger->sum, profile));
	int ret = is_first ? 0 : sample_types_narrow(merger->sum, profile, err);

	if (ret)
		return ret;
	if (is_first)
		merger->sum = profile_create();
	AUTO(copier_free)
	struct copier copier = { .from = profile, .to = merger->sum, .known = &merger->known };

	if (is_first)
		copy_header(&copier);
	else
		add_header(&copier);
	// In their order, and even those with no samples: the first is the main binary.
	for (uint32_t i = 0; i < profile->mappings.count; i++)
		copy_mapping(&copier, i);
	copy_samples(&copier, with_times);
	timeline_fit(&merger->sum->timeline, merger->max_spans, profile_sample_count(merger->sum));
	return 0;
}

size_t merger_memory(const struct merger *merger)
{
	return (merger->sum ? profile_memory(merger->sum) : 0) +
	       pool_memory(&merger->known.mappings) + pool_memory(&merger->known.locations);
}

void merger_free(struct merger *merger)
{
	profile_destroy(TAKE(merger->sum));
	pool_free(&merger->known.mappings);
	pool_free(&merger->known.locations);
}
