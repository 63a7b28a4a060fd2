// When a profile's samples were taken.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"

// What a command keeps in memory, at 24 bytes each.
#define DEFAULT_MAX_SPANS (2 << 20)
#define MAX_SPAN_WEIGHT (1ULL << 62)

// A part of one sample, spread evenly over some time: a tick of a timer, a wait, or all that is
// known to lie in one cell of a coarser timeline. Times are milliseconds since 1970.
struct span {
	int64_t start_ms;
	uint32_t length_ms; // at least 1
	uint32_t sample;
	// It has the same part of each of the sample's values as of the weights of the sample's
	// spans. So that profiles can be added up, it is in the unit of the last sample type.
	uint64_t weight;
};

// All zeros is none. Otherwise each sample has at least one span.
struct timeline {
	int64_t start_ms;
	int64_t end_ms;
	uint32_t resolution_ms; // the most by which a time is off
	uint32_t grid_ms;	// the cells to which timeline_fit() has come, or 0
	VEC(struct span) spans; // in no order
};

static inline bool timeline_exists(const struct timeline *timeline)
{
	return timeline->resolution_ms != 0;
}

// Moves the span into the timeline's range, if it reaches beyond that.
void timeline_add(struct timeline *timeline, struct span span);
// Makes the cells coarser until there are at most that many spans, or about one for each sample.
void timeline_fit(struct timeline *timeline, size_t max_spans, size_t sample_count);
// Joins the spans of one sample that have the same times.
void timeline_merge_equal(struct timeline *timeline);
// By time.
void timeline_sort(struct timeline *timeline);

// Sums for equal steps of time.
struct cells {
	int64_t start_ms;
	int64_t cell_ms;
	size_t count;
	double *sums;
};

// Spreads the amount evenly over that time. What falls outside the cells is left out.
void cells_add(const struct cells *cells, int64_t start_ms, int64_t length_ms, double amount);

#define SAMPLE_DROPPED UINT32_MAX

// Adds the spans of `from`. `samples` gives the new index of each sample, or SAMPLE_DROPPED.
void timeline_append(struct timeline *to, const struct timeline *from, const uint32_t *samples);
// The same in place.
void timeline_renumber(struct timeline *timeline, const uint32_t *samples);
