#include "agent/range_sum.h"

#include "base/hash.h"
#include "base/numbers.h"
#include "profile/merge.h"
#include "profile/sample_types.h"
#include "profile/time_cut.h"

// An hour's, and a few more.
#define MAX_WINDOWS_READ 400
// Decoding so much takes a second or two.
#define MAX_BYTES_READ (32 * MIB)

void range_sum_free(struct range_sum *sum)
{
	merger_free(&sum->merger);
}

static uint64_t mean_weight(const struct profile *profile)
{
	double sum = 0;

	VEC_FOREACH(span, &profile->timeline.spans)
		sum += (double)span->weight;
	return (uint64_t)MIN(sum / (double)MAX(profile->timeline.spans.count, 1), 0x1p60);
}

// Only what the samples still use is copied.
static void thin_sum(struct range_sum *sum)
{
	AUTO_DESTROY(profile) struct profile *old = TAKE(sum->merger.sum);
	size_t max_spans = sum->merger.max_spans;

	merger_free(&sum->merger);
	sum->merger = (struct merger){ .max_spans = max_spans };
	sum->least_weight =
		2 * MIN(sum->least_weight ?: MAX(MIN(mean_weight(old), (uint64_t)old->period), 1),
			1ULL << 60);
	profile_thin(old, sum->least_weight);
	merger_add(&sum->merger, old, NULL);
}

// The window stands for those of `group`, which together take `group_ms`.
static bool add_window(struct range_sum *sum, struct profile *window, struct time_range range,
		       struct time_range group, int64_t group_ms)
{
	const struct profile *so_far = sum->merger.sum;

	// An earlier agent may have measured something else.
	if (!window->sample_types.count ||
	    (so_far &&
	     !sample_type_find(window, so_far, so_far->sample_types.count - 1, &(size_t){ 0 })))
		return false;
	if (sum->stride == 1)
		window_cut(window, range);
	if (!profile_ensure_timeline(window))
		return false;
	if (sum->stride > 1)
		profile_stretch(window, group.since_ms, group.until_ms,
				(double)group_ms / (double)(window->timeline.end_ms -
							    window->timeline.start_ms));
	filter_by_labels(sum->filter, window);
	if (sum->least_weight)
		profile_thin(window, sum->least_weight);
	if (merger_add(&sum->merger, window, NULL))
		return false;
	// What no sample uses, such as mappings, does not go by thinning.
	while (merger_memory(&sum->merger) > sum->max_bytes / 4 * 3 &&
	       profile_sample_count(sum->merger.sum) > 1 && sum->least_weight < MAX_SPAN_WEIGHT / 2)
		thin_sum(sum);
	return true;
}

static void add_group(struct range_sum *sum, const struct kept_windows *kept,
		      struct time_range range, const struct window_name *names, size_t count)
{
	AUTO_DESTROY(profile) struct profile *window = NULL;
	struct time_range group = { MAX(names->start_ms, range.since_ms), INT64_MIN };
	int64_t group_ms = 0;

	for (const struct window_name *name = names; name < names + count; name++) {
		int64_t end_ms = MIN(name->start_ms + MAX(name->duration_ms, 1), range.until_ms);

		group.until_ms = MAX(group.until_ms, end_ms);
		group_ms += end_ms - MAX(name->start_ms, range.since_ms);
	}
	// Not always the same one of a group, which could be in step with a job that runs each
	// minute.
	const struct window_name *read =
		&names[hash_bytes(&names->start_ms, sizeof(names->start_ms)) % count];

	if (kept_window_load(kept, read, &window, NULL) ||
	    !add_window(sum, window, range, group, group_ms))
		sum->unreadable += count;
}

static size_t choose_stride(const struct kept_windows *kept, const struct window_name *names,
			    size_t count)
{
	size_t stride = (count + MAX_WINDOWS_READ - 1) / MAX_WINDOWS_READ;
	size_t bytes = 0;

	for (size_t i = 0; i < count; i += stride)
		bytes += stride * kept_window_bytes(kept, &names[i]);
	return MIN(MAX(stride, (bytes + MAX_BYTES_READ - 1) / MAX_BYTES_READ), count);
}

int range_sum_make(struct range_sum *sum, const struct kept_windows *kept, struct time_range range,
		   struct error *err)
{
	AUTO_VEC VEC(struct window_name) names = { 0 };

	VEC_FOREACH(name, &kept->all.names) {
		if (time_range_meets(range, name->start_ms, name->duration_ms))
			VEC_PUSH(&names, *name);
	}
	sum->windows = names.count;
	sum->stride = choose_stride(kept, names.items, names.count);
	sum->merger.max_spans = sum->max_bytes / 4 / sizeof(struct span);
	// The newest come first, so they decide what the sum measures.
	for (size_t end = names.count, count; end && !*sum->is_given_up; end -= count) {
		count = MIN(sum->stride, end);
		add_group(sum, kept, range, names.items + end - count, count);
	}
	if (sum->merger.sum)
		return 0;
	error_say(err, -ENODATA, "the agent has no %swindow from that time",
		  names.count ? "readable " : "");
	return error_remedy(err, -ENODATA, "Its first begins at %s, and its last ends at %s.",
			    time_text_of(kept->all.covered.since_ms).text,
			    time_text_of(kept->all.covered.until_ms).text);
}
