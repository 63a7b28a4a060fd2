// A timer stays in step with any workload whose cycle is a simple part or multiple of its period,
// and then sees one point of the cycle for ever. Shifting the period a little only moves the
// trouble to a neighbour: 99 Hz becomes 100. So a CPU's rate is shared among several timers, and
// the shares are drawn anew for each stretch of time. The periods vary widely, while their
// ticks add up to a steady rate. Each stretch also makes up for the ticks that the earlier ones
// gained or lost, so the mean rate is exact.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define DITHER_MAX_TIMERS 4

// The timers of one CPU.
struct dither {
	uint64_t mean_period_ns; // of all together
	uint32_t stretch_factor;
	uint64_t random;
	uint64_t created_ns;
	// The stretch in progress.
	uint64_t periods_ns[DITHER_MAX_TIMERS];
	uint64_t start_ns;
	uint64_t end_ns;
	double ticks_owed; // at its start
};

// How many timers share that rate.
size_t dither_timer_count(uint64_t mean_period_ns);

// Both begin a stretch. The caller sets the timers to `periods_ns`, and calls again at `end_ns`.
// Every stretch is `stretch_factor` times as long as it would be.
void dither_start(struct dither *dither, uint64_t mean_period_ns, uint32_t stretch_factor,
		  uint64_t seed, uint64_t now_ns);
// Setting a period restarts the timer, so the part of a period that had passed is lost.
void dither_next(struct dither *dither, uint64_t now_ns);
// A timer that has just restarted does not tick for a period, which would leave the beginning of a
// capture unsampled. So this lets the stretch go on from now for a random part of its length.
void dither_prolong(struct dither *dither, uint64_t now_ns);
