// A fixed period stays in step with any workload whose cycle is that period, and then sees one
// point of the cycle for ever. So time is cut into stretches, each with a period that is slightly
// off: its ticks sweep once or twice through every phase. Each stretch also makes up for the ticks
// that the earlier ones gained or lost, so the mean rate is exact.
#pragma once

#include <stdint.h>

struct dither {
	uint64_t mean_period_ns;
	uint64_t random;
	// The stretch in progress.
	uint64_t period_ns;
	uint64_t start_ns;
	uint64_t end_ns;
	double ticks_owed; // at its start
};

// Both leave the period to set now, and the time of the next call.
void dither_start(struct dither *dither, uint64_t mean_period_ns, uint64_t seed, uint64_t now_ns);
// Setting a period restarts the timer, so the part of a period that had passed is lost.
void dither_next(struct dither *dither, uint64_t now_ns);
