#include "format/otlp_times.h"

#include "base/clock.h"
#include "base/numbers.h"

// So that a time in nanoseconds fits 63 bits.
#define LAST_MS 9000000000000LL

static int64_t ms_down(uint64_t ns)
{
	return (int64_t)(ns / NS_PER_MS);
}

static int64_t ms_up(uint64_t ns)
{
	return ms_down(ns) + (ns % NS_PER_MS != 0);
}

void otlp_times_add_profile(struct otlp_times *times, const Otlp__Profile *in)
{
	uint64_t duration_ns = MIN(in->duration_ns, UINT64_MAX - in->time_ns);

	times->longest_ns = MAX(times->longest_ns, duration_ns);
	if (!in->time_ns)
		return;
	times->start_ns = times->start_ns ? MIN(times->start_ns, in->time_ns) : in->time_ns;
	times->end_ns = MAX(times->end_ns, in->time_ns + duration_ns);
}

void otlp_times_add_event(struct otlp_times *times, const Otlp__Profile *in,
			  const Otlp__Sample *from, size_t position, uint32_t sample, uint32_t type)
{
	int64_t value = from->n_values ? from->values[position] : 1;
	struct otlp_event event = { .span.sample = sample, .type = type };

	event.span.weight = MIN(value < 0 ? -(uint64_t)value : (uint64_t)value, MAX_SPAN_WEIGHT);
	if (from->n_times_ns) {
		event.has_time = times->has_times = true;
		event.span.start_ms = ms_down(from->times_ns[position]);
		event.span.length_ms = from->n_lengths_ms ? MAX(from->lengths_ms[position], 1) : 1;
	} else if (in->time_ns) {
		event.span.start_ms = ms_down(in->time_ns);
		event.span.length_ms = (uint32_t)CLAMP(ms_up(in->duration_ns), 1, UINT32_MAX);
	} else {
		event.span.length_ms = UINT32_MAX;
	}
	VEC_PUSH(&times->events, event);
}

// For each sample, the type whose events make its spans. It is the one with the largest values,
// since rounding has changed those least. The caller frees the array.
static uint32_t *choose_types(const struct otlp_times *times, const struct profile *profile)
{
	size_t width = profile->sample_types.count;
	size_t count = profile_sample_count(profile);
	AUTO_FREE double *sums = mem_alloc(count * width, sizeof(*sums));
	uint32_t *chosen = mem_alloc(count, sizeof(*chosen));

	VEC_FOREACH(event, &times->events)
		sums[event->span.sample * width + event->type] += (double)event->span.weight;
	for (size_t sample = 0; sample < count; sample++) {
		for (uint32_t type = 1; type < width; type++) {
			if (sums[sample * width + type] >= sums[sample * width + chosen[sample]])
				chosen[sample] = type;
		}
	}
	return chosen;
}

// Other profilers may have times outside the range that they state.
static void set_range(const struct otlp_times *times, struct timeline *timeline)
{
	timeline->start_ms = times->start_ns ? ms_down(times->start_ns) : INT64_MAX;
	timeline->end_ms = ms_up(times->end_ns);
	VEC_FOREACH(event, &times->events) {
		if (event->has_time) {
			timeline->start_ms = MIN(timeline->start_ms, event->span.start_ms);
			timeline->end_ms =
				MAX(timeline->end_ms, event->span.start_ms + event->span.length_ms);
		}
	}
}

bool otlp_times_finish(const struct otlp_times *times, struct profile *profile)
{
	struct timeline *timeline = &profile->timeline;
	uint64_t duration_ns = MAX(times->end_ns - times->start_ns, times->longest_ns);

	profile->time_ns = (int64_t)MIN(times->start_ns, INT64_MAX);
	profile->duration_ns = profile->duration_ns ?: (int64_t)MIN(duration_ns, INT64_MAX);
	if (!times->has_times)
		return true;
	set_range(times, timeline);
	if (timeline->end_ms > LAST_MS)
		return false;

	AUTO_FREE uint32_t *types = choose_types(times, profile);

	timeline->resolution_ms = MAX(times->resolution_ms, 1);
	VEC_FOREACH(event, &times->events) {
		struct span span = event->span;

		if (event->type != types[span.sample])
			continue;
		if (!event->has_time)
			span.start_ms = MAX(span.start_ms, timeline->start_ms);
		timeline_add(timeline, span);
		if (!event->has_time)
			timeline->resolution_ms =
				MAX(timeline->resolution_ms, VEC_LAST(&timeline->spans)->length_ms);
	}
	return true;
}
