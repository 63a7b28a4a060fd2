#include "os/cpu_event.h"

#include "tests/unit/check.h"

#define TICK_NS (10 * NS_PER_MS)

// Twice in a row, as cpu_event_still_runs() does. Both times are since the event was opened.
static bool seems_to_run(struct cpu_event *event, uint64_t enabled_ns, uint64_t now_ns)
{
	return cpu_event_is_running(event, enabled_ns, now_ns) &&
	       cpu_event_is_running(event, enabled_ns, now_ns + 1000);
}

TEST(a_clock_that_moves_in_ticks_and_runs_slow_is_no_offline_cpu)
{
	struct cpu_event event = { 0 };

	for (uint64_t now_ns = 0; now_ns < 3600 * NS_PER_SEC; now_ns += 903 * NS_PER_MS)
		assert_true(seems_to_run(&event, now_ns / 100 * 99 / TICK_NS * TICK_NS, now_ns));
}

TEST(a_cpu_that_went_offline_between_visits_is_found_out_at_the_next)
{
	struct cpu_event event = { 0 };

	assert_true(seems_to_run(&event, 1000 * NS_PER_MS, 1000 * NS_PER_MS));
	assert_false(seems_to_run(&event, 1500 * NS_PER_MS, 2000 * NS_PER_MS));
}

TEST(one_that_went_just_before_a_visit_is_found_out_at_the_one_after)
{
	struct cpu_event event = { 0 };

	assert_true(seems_to_run(&event, 990 * NS_PER_MS, 1000 * NS_PER_MS));
	assert_false(seems_to_run(&event, 990 * NS_PER_MS, 2000 * NS_PER_MS));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_clock_that_moves_in_ticks_and_runs_slow_is_no_offline_cpu),
		cmocka_unit_test(a_cpu_that_went_offline_between_visits_is_found_out_at_the_next),
		cmocka_unit_test(one_that_went_just_before_a_visit_is_found_out_at_the_one_after),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
