#include "profile/change.h"

#include <math.h>

double change_ticks_per_value(const struct view *view, enum side side)
{
	// A side that a filter emptied was presumably sampled as the other was.
	const struct view_side *known = &view->sides[view->sides[side].kept ? side : !side];

	return known->kept ? known->ticks / (double)known->kept : 0;
}

bool change_knows_noise(const struct view *view)
{
	return change_ticks_per_value(view, SIDE_BEFORE) > 0 &&
	       change_ticks_per_value(view, SIDE_AFTER) > 0;
}

// Of the difference, had nothing changed: counts are Poisson, and shares binomial.
static double variance(const struct view *view, const int64_t values[SIDE_COUNT], bool is_absolute)
{
	double ticks = 0;
	double all_ticks = 0;
	double inverse_sum = 0;
	double absolute = 0;

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		double scale = change_ticks_per_value(view, side);
		double whole = fmax(scale * (double)view->sides[side].whole, 1);

		ticks += scale * fabs((double)values[side]);
		all_ticks += whole;
		inverse_sum += 1 / whole;
		absolute += fabs((double)values[side]) / scale;
	}
	double share = ticks / all_ticks;

	return is_absolute ? absolute : 100 * 100 * share * (1 - share) * inverse_sum;
}

static double measure(const struct view *view, enum side side, int64_t value)
{
	return view->is_absolute ? (double)value : view_share(view, side, value);
}

struct change change_of(const struct view *view, const int64_t values[SIDE_COUNT])
{
	struct change change = { .before = measure(view, SIDE_BEFORE, values[SIDE_BEFORE]),
				 .after = measure(view, SIDE_AFTER, values[SIDE_AFTER]) };

	change.difference = change.after - change.before;
	change.is_noise =
		change_knows_noise(view) &&
		fabs(change.difference) <=
			NOISE_SIGMAS * sqrt(fmax(variance(view, values, view->is_absolute), 0));
	return change;
}

static bool has_changed(const struct view *view, const int64_t values[SIDE_COUNT])
{
	return fabs((double)values[SIDE_AFTER] - (double)values[SIDE_BEFORE]) >
	       NOISE_SIGMAS * sqrt(variance(view, values, true));
}

static double log_ratio(const int64_t values[SIDE_COUNT])
{
	return fabs(
		log(fmax((double)values[SIDE_AFTER], 1) / fmax((double)values[SIDE_BEFORE], 1)));
}

bool change_is_dominant(const struct view *view, const int64_t self[SIDE_COUNT])
{
	int64_t rest[SIDE_COUNT];

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		if (self[side] <= view->sides[side].whole / 2)
			return false;
		rest[side] = view->sides[side].whole - self[side];
	}
	return !view->has_uneven_ranges && change_knows_noise(view) && has_changed(view, self) &&
	       (!has_changed(view, rest) || log_ratio(rest) < log_ratio(self) / 2);
}
