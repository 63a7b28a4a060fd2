// The stacks of a view over time.
#pragma once

#include "profile/view.h"

// A span of the timeline, as a part of one of the view's stacks.
struct moment {
	int64_t start_ms;
	uint32_t length_ms;
	uint32_t leaf; // the name of the stack's last frame
	double value;
};

struct moments {
	struct moment *items; // laid out as a VEC
	size_t count;
	size_t capacity;
};

// The view must have been made of that profile alone. They are sorted by time.
void moments_make(const struct view *view, const struct profile *profile, struct moments *out);
// The function with the most self value in that range, and that value. `*total` is that of all.
uint32_t moments_leader(const struct view *view, const struct moments *moments, int64_t start_ms,
			int64_t end_ms, double *value, double *total);

struct burst {
	int64_t start_ms;
	int64_t end_ms;
	double surprise; // the logarithm of how unlikely it is at a steady rate
	uint32_t leaf;	 // the function that it is a burst of, or 0 for all
	double value;	 // of that
};

#define MAX_BURSTS 10

// The stretches in which one function, or all together, ran far more than they did on the whole, by
// time. The view's values must have been sampled. Returns how many it found.
size_t moments_find_bursts(const struct view *view, const struct moments *moments,
			   int64_t length_ms, struct burst bursts[MAX_BURSTS]);
