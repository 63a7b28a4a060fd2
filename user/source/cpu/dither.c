#include "source/cpu/dither.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/numbers.h"

// A drawn period can still be in step by chance. A short stretch limits that to a few ticks.
#define MIN_STRETCH_NS (100 * NS_PER_MS)
#define MIN_STRETCH_TICKS_A_TIMER 16
// Each new stretch interrupts the CPU once for each timer, so stretches grow with the capture's
// age. The longer a stretch is, the less likely a period is to stay in step throughout it.
#define AGE_PER_STRETCH 16
#define MAX_STRETCH_TICKS_A_TIMER 512
// However many ticks are owed, a stretch's rate stays this close to the mean.
#define MAX_CORRECTION 0.08

// Each tick holds up its CPU a little. At high rates that may be enough to pull a workload into
// step with a timer, so each timer gets a smaller share there.
size_t dither_timer_count(uint64_t mean_period_ns)
{
	return mean_period_ns <= 5 * NS_PER_MS ? DITHER_MAX_TIMERS : 2;
}

// From 0 up to 1.
static double draw(struct dither *dither)
{
	dither->random += 0x9e3779b97f4a7c15ULL;
	return (double)(hash_u64(dither->random) >> 11) / (double)(UINT64_C(1) << 53);
}

static void plan_stretch(struct dither *dither, uint64_t now_ns)
{
	size_t count = dither_timer_count(dither->mean_period_ns);
	uint64_t timer_period_ns = count * dither->mean_period_ns;
	uint64_t by_age_ns = (now_ns - dither->created_ns) / AGE_PER_STRETCH;
	uint64_t least_ns =
		MAX(MIN_STRETCH_NS, CLAMP(by_age_ns, MIN_STRETCH_TICKS_A_TIMER * timer_period_ns,
					  MAX_STRETCH_TICKS_A_TIMER * timer_period_ns));
	double length_ns = (double)least_ns * dither->stretch_factor * (1 + draw(dither) / 2);
	double ticks = length_ns / (double)dither->mean_period_ns;
	// Each timer loses half a tick at the next restart, on average.
	double wanted = dither->ticks_owed + (double)count / 2;
	double weights[DITHER_MAX_TIMERS];
	double total = 0;

	ticks += CLAMP(wanted, -ticks * MAX_CORRECTION, ticks * MAX_CORRECTION);
	for (size_t i = 0; i < count; i++) {
		weights[i] = 1 + 2 * draw(dither);
		total += weights[i];
	}
	for (size_t i = 0; i < count; i++)
		dither->periods_ns[i] = (uint64_t)(length_ns / (ticks * weights[i] / total));
	dither->start_ns = now_ns;
	dither->end_ns = now_ns + (uint64_t)length_ns;
}

void dither_start(struct dither *dither, uint64_t mean_period_ns, uint32_t stretch_factor,
		  uint64_t seed, uint64_t now_ns)
{
	*dither = (struct dither){ .mean_period_ns = mean_period_ns,
				   .stretch_factor = stretch_factor,
				   .random = seed,
				   .created_ns = now_ns };
	plan_stretch(dither, now_ns);
}

void dither_next(struct dither *dither, uint64_t now_ns)
{
	uint64_t elapsed_ns = now_ns - dither->start_ns;
	uint64_t ticks = 0;

	for (size_t i = 0; i < dither_timer_count(dither->mean_period_ns); i++)
		ticks += elapsed_ns / dither->periods_ns[i];
	dither->ticks_owed += (double)elapsed_ns / (double)dither->mean_period_ns - (double)ticks;
	plan_stretch(dither, now_ns);
}

void dither_prolong(struct dither *dither, uint64_t now_ns)
{
	double length_ns = (double)(dither->end_ns - dither->start_ns);

	dither->end_ns = now_ns + (uint64_t)(length_ns * draw(dither));
}
