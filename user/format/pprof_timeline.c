#include "format/pprof_timeline.h"

#include <errno.h>

#include "base/log.h"
#include "base/numbers.h"

// So that a time in nanoseconds fits 63 bits.
#define MAX_TIME_MS 9000000000000LL

Pprof__Timeline *pprof_timeline_write(const struct profile *profile, struct arena *arena)
{
	struct timeline sorted = profile->timeline;
	size_t count = sorted.spans.count;
	AUTO_FREE struct span *spans = sorted.spans.items =
		count ? mem_copy(sorted.spans.items, count * sizeof(*spans)) : NULL;
	Pprof__Timeline *out = arena_alloc(arena, sizeof(*out));
	int64_t last_ms = sorted.start_ms;

	timeline_sort(&sorted);
	*out = (Pprof__Timeline)PPROF__TIMELINE__INIT;
	out->start = sorted.start_ms;
	out->length = sorted.end_ms - sorted.start_ms;
	out->resolution = sorted.resolution_ms;
	out->sample_count = profile_sample_count(profile);
	out->n_sample = out->n_gap = count;
	out->sample = arena_alloc(arena, count * sizeof(*out->sample));
	out->gap = arena_alloc(arena, count * sizeof(*out->gap));
	out->span_length = arena_alloc(arena, count * sizeof(*out->span_length));
	out->weight = arena_alloc(arena, count * sizeof(*out->weight));
	for (size_t i = 0; i < count; i++)
		out->weight_unit = common_divisor(spans[i].weight, out->weight_unit);
	out->weight_unit = out->weight_unit ?: 1;
	for (size_t i = 0; i < count; i++) {
		out->sample[i] = spans[i].sample;
		out->gap[i] = (uint64_t)(spans[i].start_ms - last_ms);
		last_ms = spans[i].start_ms;
		if ((out->span_length[i] = spans[i].length_ms) != 1)
			out->n_span_length = count;
		if ((out->weight[i] = spans[i].weight / out->weight_unit) != 1)
			out->n_weight = count;
	}
	return out;
}

static bool has_sound_header(const Pprof__Timeline *in)
{
	return in->start >= 0 && in->length > 0 && in->length <= MAX_TIME_MS - in->start &&
	       in->resolution && in->weight_unit && in->n_gap == in->n_sample &&
	       (!in->n_span_length || in->n_span_length == in->n_sample) &&
	       (!in->n_weight || in->n_weight == in->n_sample);
}

static bool read_spans(const Pprof__Timeline *in, const uint32_t *samples, struct profile *profile)
{
	struct timeline *timeline = &profile->timeline;
	AUTO_FREE bool *has_span = mem_alloc(profile_sample_count(profile), sizeof(bool));
	int64_t start_ms = in->start;

	*timeline = (struct timeline){ .start_ms = in->start,
				       .end_ms = in->start + in->length,
				       .resolution_ms = in->resolution };
	for (size_t i = 0; i < in->n_sample; i++) {
		uint64_t weight = in->n_weight ? in->weight[i] : 1;

		if (in->sample[i] >= in->sample_count ||
		    in->gap[i] >= (uint64_t)(timeline->end_ms - start_ms) || !weight ||
		    weight > MAX_SPAN_WEIGHT / in->weight_unit)
			return false;
		start_ms += (int64_t)in->gap[i];
		has_span[samples[in->sample[i]]] = true;
		timeline_add(timeline,
			     (struct span){ start_ms, in->n_span_length ? in->span_length[i] : 1,
					    samples[in->sample[i]], weight * in->weight_unit });
	}
	return !memchr(has_span, false, profile_sample_count(profile));
}

int pprof_timeline_read(const Pprof__Timeline *in, const uint32_t *samples, size_t sample_count,
			struct profile *profile, struct error *err)
{
	if (in->sample_count != sample_count) {
		log_warning("a profile's samples have been changed by a program that does not know "
			    "its timeline, so that is left out");
		return 0;
	}
	if (!has_sound_header(in) || !read_spans(in, samples, profile))
		return error_say(err, -EBADMSG, "its timeline is damaged");
	return 0;
}
