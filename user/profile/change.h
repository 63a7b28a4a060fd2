// How a value differs between the two sides of a view, and whether chance explains that.
#pragma once

#include "profile/view.h"

// A table has hundreds of rows. At 3, one unchanged row in 370 still passes for a change.
#define NOISE_SIGMAS 3

struct change {
	// Shares in percent, or values if the view is absolute.
	double before;
	double after;
	double difference;
	bool is_noise;
};

struct change change_of(const struct view *view, const int64_t values[SIDE_COUNT]);
// Only sampled values have a noise that can be told.
bool change_knows_noise(const struct view *view);
// The number of timer samples that a value of 1 stands for on that side, or 0.
double change_ticks_per_value(const struct view *view, enum side side);

// When one function has most of a profile, its share hardly changes with its time. Whether this is
// such a function, and its value has changed where the rest has not, or much less.
bool change_is_dominant(const struct view *view, const int64_t self[SIDE_COUNT]);
