#include "sampler/dither.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/numbers.h"

#define MIN_STRETCH_NS (250 * NS_PER_MS)
#define MIN_STRETCH_TICKS 128
// However much is owed, the rate stays this close to the mean.
#define MAX_CORRECTION 0.05

// From 0 up to 1.
static double draw(struct dither *dither)
{
	dither->random += 0x9e3779b97f4a7c15ULL;
	return (double)(hash_u64(dither->random) >> 11) / (double)(UINT64_C(1) << 53);
}

static void plan_stretch(struct dither *dither, uint64_t now_ns)
{
	double mean_ns = (double)dither->mean_period_ns;
	double length_ns =
		MAX((double)MIN_STRETCH_NS, MIN_STRETCH_TICKS * mean_ns) * (1 + draw(dither) / 2);
	double ticks = length_ns / mean_ns;
	// Half a tick is lost at the next restart, on average.
	double wanted = dither->ticks_owed + 0.5;
	double sweep = 1 + draw(dither);
	double extra = CLAMP(wanted, -ticks * MAX_CORRECTION, ticks * MAX_CORRECTION);

	if (extra > -sweep && extra < sweep)
		extra = draw(dither) < 0.5 + extra / sweep / 2 ? sweep : -sweep;
	dither->period_ns = (uint64_t)(length_ns / (ticks + extra));
	dither->start_ns = now_ns;
	dither->end_ns = now_ns + (uint64_t)length_ns;
}

void dither_start(struct dither *dither, uint64_t mean_period_ns, uint64_t seed, uint64_t now_ns)
{
	*dither = (struct dither){ .mean_period_ns = mean_period_ns, .random = seed };
	plan_stretch(dither, now_ns);
}

void dither_next(struct dither *dither, uint64_t now_ns)
{
	uint64_t elapsed_ns = now_ns - dither->start_ns;
	uint64_t ticks = elapsed_ns / dither->period_ns;

	dither->ticks_owed += (double)elapsed_ns / (double)dither->mean_period_ns - (double)ticks;
	plan_stretch(dither, now_ns);
}
