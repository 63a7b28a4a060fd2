#include "sampler/dither.h"

#include "base/clock.h"
#include "tests/unit/check.h"

#define PHASES 4

// Runs a timer for that long, as the kernel would, and counts its ticks by quarter of the period.
static uint64_t run_timer(uint64_t period_ns, uint64_t length_ns, uint64_t by_phase[PHASES])
{
	struct dither dither;
	uint64_t ticks = 0;

	dither_start(&dither, period_ns, 7, 0);
	for (uint64_t now_ns = 0; now_ns < length_ns; dither_next(&dither, now_ns)) {
		for (uint64_t at = now_ns + dither.period_ns; at <= dither.end_ns && at < length_ns;
		     at += dither.period_ns) {
			by_phase[at % period_ns * PHASES / period_ns]++;
			ticks++;
		}
		now_ns = dither.end_ns;
	}
	return ticks;
}

TEST(the_mean_rate_is_exact_and_no_phase_is_favoured)
{
	static const uint64_t rates_hz[] = { 19, 99, 999, 1000, 20000 };

	for (size_t i = 0; i < sizeof(rates_hz) / sizeof(*rates_hz); i++) {
		uint64_t period_ns = NS_PER_SEC / rates_hz[i];
		uint64_t by_phase[PHASES] = { 0 };

		assert_in_range(run_timer(period_ns, 400000 * period_ns, by_phase), 399990, 400010);
		for (int phase = 0; phase < PHASES; phase++)
			assert_in_range(by_phase[phase], 96000, 104000);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_mean_rate_is_exact_and_no_phase_is_favoured),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
