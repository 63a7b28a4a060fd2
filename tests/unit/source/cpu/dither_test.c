#include "source/cpu/dither.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/numbers.h"
#include "tests/unit/check.h"

static const uint64_t rates_hz[] = { 1, 19, 49, 99, 100, 199, 200, 999, 1000, 4999, 20000 };

struct run {
	uint64_t period_ns;
	uint64_t length_ns;
	uint64_t seed;
	uint64_t cycle_ns; // of the workload
	uint64_t start_ns; // of sampling, by when the timers have run that long
	uint64_t ticks;
	uint64_t ticks_in_quarter; // of its cycle
	uint64_t stretches;
};

// Counts the ticks of the stretch in progress that come after `from_ns`, up to `to_ns`.
static void count_ticks(struct run *run, const struct dither *dither, uint64_t from_ns,
			uint64_t to_ns)
{
	uint64_t phase_ns = hash_u64(~run->seed) % run->cycle_ns;

	for (size_t i = 0; i < dither_timer_count(run->period_ns); i++) {
		for (uint64_t at = dither->start_ns; (at += dither->periods_ns[i]) <= to_ns;) {
			if (at <= from_ns)
				continue;
			run->ticks++;
			run->ticks_in_quarter +=
				(at + phase_ns) % run->cycle_ns < run->cycle_ns / 4;
		}
	}
}

// Runs one CPU's timers as the kernel would.
static void run_timers(struct run *run)
{
	uint64_t end_ns = run->start_ns + run->length_ns;
	struct dither dither;

	dither_start(&dither, run->period_ns, 1, hash_u64(run->seed), 0);
	dither_prolong(&dither, run->start_ns);
	for (uint64_t now_ns = 0; now_ns < end_ns; dither_next(&dither, now_ns)) {
		now_ns = CLAMP(dither.end_ns, run->start_ns, end_ns);
		run->stretches++;
		count_ticks(run, &dither, run->start_ns, now_ns);
	}
}

// Of the quarter's share, as a multiple of the variance that ticks at random times would give.
static double squared_error(const struct run *run)
{
	double excess = (double)run->ticks_in_quarter - (double)run->ticks / 4;

	return excess * excess / ((double)run->ticks * 0.25 * 0.75);
}

TEST(the_mean_rate_is_exact)
{
	for (size_t i = 0; i < ARRAY_LEN(rates_hz); i++) {
		uint64_t period_ns = NS_PER_SEC / rates_hz[i];
		struct run run = { period_ns, 400000 * period_ns, .cycle_ns = period_ns };

		run_timers(&run);
		assert_in_range(run.ticks, 399995, 400005);
		assert_in_range(run.ticks_in_quarter, 98000, 102000);
	}
}

TEST(the_first_millisecond_gets_its_ticks_however_long_loading_took)
{
	for (uint64_t start_ns = 30 * NS_PER_MS; start_ns < 3 * NS_PER_SEC; start_ns *= 2) {
		uint64_t ticks = 0;

		for (uint64_t seed = 0; seed < 10000; seed++) {
			struct run run = { NS_PER_MS, NS_PER_MS, seed, NS_PER_MS,
					   .start_ns = start_ns };

			run_timers(&run);
			ticks += run.ticks;
		}
		assert_in_range(ticks, 9500, 10500);
	}
}

static double variance_of_the_quarter(uint64_t period_ns, uint64_t cycle_ns)
{
	enum {
		RUNS = 4000,
		TICKS = 500
	};
	uint64_t length_ns = TICKS * period_ns / cycle_ns * cycle_ns;
	double sum = 0;

	for (uint64_t seed = 0; seed < RUNS; seed++) {
		struct run run = { period_ns, length_ns, seed, .cycle_ns = cycle_ns };

		run_timers(&run);
		sum += squared_error(&run);
	}
	return sum / RUNS;
}

TEST(no_cycle_is_measured_much_worse_than_by_random_ticks)
{
	for (size_t i = 0; i < ARRAY_LEN(rates_hz); i++) {
		uint64_t period_ns = NS_PER_SEC / rates_hz[i];
		const uint64_t cycles_ns[] = {
			period_ns,     period_ns / 2,  2 * period_ns,	     3 * period_ns,
			4 * period_ns, NS_PER_MS,      period_ns / 100 * 99, period_ns / 100 * 101,
			4 * NS_PER_MS, 10 * NS_PER_MS,
		};

		for (size_t j = 0; j < ARRAY_LEN(cycles_ns); j++) {
			double variance = variance_of_the_quarter(period_ns, cycles_ns[j]);

			if (variance > 2.5)
				fail_msg(
					"%.1f times the variance at %lu Hz, with a cycle of %lu ns",
					variance, rates_hz[i], cycles_ns[j]);
		}
	}
}

// Windows of 1,000 ticks, an hour into a capture. Each lies within one or two stretches.
TEST(cycle_in_step_with_the_mean_period_is_sampled_fairly_in_long_stretches)
{
	enum {
		WINDOWS = 4000,
		TICKS = 1000
	};
	const uint64_t periods_ns[] = { NS_PER_SEC / 19, NS_PER_SEC / 100, NS_PER_SEC / 1000 };

	for (size_t i = 0; i < ARRAY_LEN(periods_ns); i++) {
		uint64_t period_ns = periods_ns[i];
		uint64_t now_ns = 3600 * NS_PER_SEC;
		double variance = 0;
		size_t far_off = 0;
		struct dither dither;

		dither_start(&dither, period_ns, 1, i, 0);
		for (size_t window = 0; window < WINDOWS; window++) {
			uint64_t end_ns = now_ns + TICKS * period_ns;
			struct run run = { period_ns, .cycle_ns = period_ns };

			for (; now_ns < end_ns; now_ns = MIN(dither.end_ns, end_ns)) {
				while (dither.end_ns <= now_ns)
					dither_next(&dither, dither.end_ns);
				count_ticks(&run, &dither, now_ns, MIN(dither.end_ns, end_ns));
			}
			assert_in_range(run.ticks, TICKS - 10, TICKS + 10);
			double error = squared_error(&run);

			variance += error / WINDOWS;
			far_off += error > 5 * 5;
		}
		if (variance > 2.5 || far_off > WINDOWS / 100)
			fail_msg("%.1f times the variance, and %zu windows far off, at %lu ns",
				 variance, far_off, period_ns);
	}
}

static uint64_t count_stretches(uint64_t rate_hz, uint64_t seconds)
{
	struct run run = { NS_PER_SEC / rate_hz, seconds * NS_PER_SEC, .cycle_ns = NS_PER_MS };

	run_timers(&run);
	return run.stretches;
}

TEST(timers_are_reset_often_at_first_and_rarely_later)
{
	assert_in_range(count_stretches(999, 1), 7, 11);
	assert_in_range(count_stretches(49, 10), 10, 17);
	// In the second hour: once in 21 to 31 s, and once in 2 to 3 s.
	assert_in_range(count_stretches(49, 7200) - count_stretches(49, 3600), 115, 172);
	assert_in_range(count_stretches(999, 7200) - count_stretches(999, 3600), 1170, 1760);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_mean_rate_is_exact),
		cmocka_unit_test(the_first_millisecond_gets_its_ticks_however_long_loading_took),
		cmocka_unit_test(no_cycle_is_measured_much_worse_than_by_random_ticks),
		cmocka_unit_test(
			cycle_in_step_with_the_mean_period_is_sampled_fairly_in_long_stretches),
		cmocka_unit_test(timers_are_reset_often_at_first_and_rarely_later),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
