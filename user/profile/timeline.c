#include "profile/timeline.h"

#include "base/numbers.h"

// The end is rounded up.
static struct span snap(const struct timeline *timeline, struct span span)
{
	int64_t grid_ms = MAX(timeline->grid_ms, 1);
	int64_t end_ms = (span.start_ms + span.length_ms + grid_ms - 1) / grid_ms * grid_ms;

	span.start_ms =
		CLAMP(span.start_ms / grid_ms * grid_ms, timeline->start_ms, timeline->end_ms - 1);
	span.length_ms =
		(uint32_t)CLAMP(MIN(end_ms, timeline->end_ms) - span.start_ms, 1, UINT32_MAX);
	return span;
}

void timeline_add(struct timeline *timeline, struct span span)
{
	VEC_PUSH(&timeline->spans, snap(timeline, span));
}

static int compare_spans(const void *left, const void *right)
{
	const struct span *a = left;
	const struct span *b = right;

	return COMPARE(a->start_ms, b->start_ms) ?: COMPARE(a->sample, b->sample) ?: COMPARE(a->length_ms, b->length_ms);
}

void timeline_sort(struct timeline *timeline)
{
	VEC_SORT(&timeline->spans, compare_spans);
}

void timeline_merge_equal(struct timeline *timeline)
{
	struct span *spans = timeline->spans.items;
	size_t kept = 0;

	timeline_sort(timeline);
	VEC_FOREACH(span, &timeline->spans) {
		if (kept && !compare_spans(span, &spans[kept - 1]))
			spans[kept - 1].weight =
				MIN(spans[kept - 1].weight + span->weight, MAX_SPAN_WEIGHT);
		else
			spans[kept++] = *span;
	}
	timeline->spans.count = kept;
}

void timeline_fit(struct timeline *timeline, size_t max_spans, size_t sample_count)
{
	size_t limit = MAX(max_spans, 4 * sample_count);

	if (timeline->spans.count <= limit)
		return;
	// It leaves room, so that this is not soon needed again.
	for (timeline_merge_equal(timeline);
	     timeline->spans.count > limit / 4 * 3 && timeline->grid_ms <= UINT32_MAX / 4;
	     timeline_merge_equal(timeline)) {
		timeline->grid_ms = 4 * MAX(timeline->grid_ms, 1);
		VEC_FOREACH(span, &timeline->spans)
			*span = snap(timeline, *span);
	}
	timeline->resolution_ms = MAX(timeline->resolution_ms, timeline->grid_ms);
}

void cells_add(const struct cells *cells, int64_t start_ms, int64_t length_ms, double amount)
{
	int64_t from_ms = MAX(start_ms - cells->start_ms, 0);
	int64_t end_ms =
		MIN(start_ms + length_ms - cells->start_ms, (int64_t)cells->count * cells->cell_ms);

	for (int64_t next_ms; from_ms < end_ms; from_ms = next_ms) {
		next_ms = MIN((from_ms / cells->cell_ms + 1) * cells->cell_ms, end_ms);
		cells->sums[from_ms / cells->cell_ms] +=
			amount * (double)(next_ms - from_ms) / (double)length_ms;
	}
}

void timeline_append(struct timeline *to, const struct timeline *from, const uint32_t *samples)
{
	bool is_first = !timeline_exists(to);

	to->start_ms = is_first ? from->start_ms : MIN(to->start_ms, from->start_ms);
	to->end_ms = is_first ? from->end_ms : MAX(to->end_ms, from->end_ms);
	to->resolution_ms = MAX(to->resolution_ms, from->resolution_ms);
	VEC_FOREACH(span, &from->spans) {
		if (samples[span->sample] != SAMPLE_DROPPED)
			timeline_add(to, (struct span){ span->start_ms, span->length_ms,
							samples[span->sample], span->weight });
	}
}

void timeline_renumber(struct timeline *timeline, const uint32_t *samples)
{
	size_t kept = 0;

	VEC_FOREACH(span, &timeline->spans) {
		span->sample = samples[span->sample];
		if (span->sample != SAMPLE_DROPPED)
			timeline->spans.items[kept++] = *span;
	}
	timeline->spans.count = kept;
}
