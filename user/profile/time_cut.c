#include "profile/time_cut.h"

#include <math.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/numbers.h"

bool profile_ensure_timeline(struct profile *profile)
{
	struct timeline *timeline = &profile->timeline;
	uint32_t length_ms =
		(uint32_t)CLAMP(profile->duration_ns / (int64_t)NS_PER_MS, 1, UINT32_MAX);

	if (timeline_exists(timeline) || profile->time_ns <= 0)
		return timeline_exists(timeline);
	timeline->start_ms = profile->time_ns / (int64_t)NS_PER_MS;
	timeline->end_ms = timeline->start_ms + length_ms;
	timeline->resolution_ms = length_ms;
	for (uint32_t sample = 0; sample < profile_sample_count(profile); sample++) {
		int64_t value = profile_values(profile, sample)[profile->sample_types.count - 1];

		timeline_add(
			timeline,
			(struct span){ timeline->start_ms, length_ms, sample,
				       (value < 0 ? -(uint64_t)value : (uint64_t)value) ?: 1 });
	}
	return true;
}

// `change` gives a span's new weight, which may be 0. The samples' values follow.
static void reweigh(struct profile *profile,
		    uint64_t (*change)(struct span *span, const void *context), const void *context)
{
	size_t count = profile_sample_count(profile);
	size_t width = profile->sample_types.count;
	AUTO_FREE double *before = mem_alloc(count, sizeof(*before));
	AUTO_FREE double *after = mem_alloc(count, sizeof(*after));
	AUTO_FREE bool *keep = mem_alloc(count, sizeof(*keep));
	// What rounding has left over goes to the next sample, so that the totals stay true.
	AUTO_FREE double *rests = mem_alloc(width, sizeof(*rests));
	size_t kept = 0;

	VEC_FOREACH(span, &profile->timeline.spans) {
		before[span->sample] += (double)span->weight;
		span->weight = change(span, context);
		after[span->sample] += (double)span->weight;
		if (span->weight)
			profile->timeline.spans.items[kept++] = *span;
	}
	profile->timeline.spans.count = kept;
	for (size_t sample = 0; sample < count; sample++) {
		int64_t *values = profile->values.items + sample * width;

		keep[sample] = after[sample] > 0;
		for (size_t i = 0; keep[sample] && after[sample] != before[sample] && i < width;
		     i++) {
			double exact =
				CLAMP((double)values[i] * after[sample] / before[sample] + rests[i],
				      -0x1p62, 0x1p62);

			values[i] = llround(exact);
			rests[i] = exact - (double)values[i];
		}
	}
	profile_keep_samples(profile, keep);
}

static uint64_t clip(struct span *span, const void *context)
{
	const struct timeline *range = context;
	int64_t start_ms = MAX(span->start_ms, range->start_ms);
	int64_t length_ms = MIN(span->start_ms + span->length_ms, range->end_ms) - start_ms;
	double part = (double)length_ms / span->length_ms;

	if (length_ms <= 0)
		return 0;
	span->start_ms = start_ms;
	span->length_ms = (uint32_t)length_ms;
	return part < 1 ? (uint64_t)((double)span->weight * part) : span->weight;
}

void profile_cut(struct profile *profile, int64_t since_ms, int64_t until_ms)
{
	struct timeline *timeline = &profile->timeline;

	if (since_ms <= timeline->start_ms && until_ms >= timeline->end_ms)
		return;
	timeline->start_ms = MAX(timeline->start_ms, since_ms);
	timeline->end_ms = MIN(timeline->end_ms, until_ms);
	// Without a date, its times are of some other clock.
	profile->time_ns = profile->time_ns ? timeline->start_ms * (int64_t)NS_PER_MS : 0;
	// A sum of profiles may have gaps.
	profile->duration_ns = MIN((timeline->end_ms - timeline->start_ms) * (int64_t)NS_PER_MS,
				   profile->duration_ns);
	reweigh(profile, clip, timeline);
}

struct stretch {
	const struct timeline *timeline;
	double factor;
};

static uint64_t stretch(struct span *span, const void *context)
{
	const struct stretch *to = context;

	span->start_ms = to->timeline->start_ms;
	span->length_ms = to->timeline->resolution_ms;
	return (uint64_t)CLAMP((double)span->weight * to->factor, 1, 0x1p62);
}

void profile_stretch(struct profile *profile, int64_t since_ms, int64_t until_ms, double factor)
{
	struct timeline *timeline = &profile->timeline;

	timeline->start_ms = since_ms;
	timeline->end_ms = until_ms;
	timeline->resolution_ms = (uint32_t)CLAMP(until_ms - since_ms, 1, UINT32_MAX);
	profile->time_ns = since_ms * (int64_t)NS_PER_MS;
	profile->duration_ns = llround((double)profile->duration_ns * factor);
	reweigh(profile, stretch, &(struct stretch){ timeline, factor });
	timeline_merge_equal(timeline);
}

static uint64_t thin(struct span *span, const void *context)
{
	uint64_t least = *(const uint64_t *)context;
	const uint64_t seed[] = { (uint64_t)span->start_ms, span->sample, least };

	if (span->weight >= least)
		return span->weight;
	return hash_bytes(seed, sizeof(seed)) % least < span->weight ? least : 0;
}

void profile_thin(struct profile *profile, uint64_t least)
{
	reweigh(profile, thin, &least);
}
