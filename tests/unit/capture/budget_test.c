#include "capture/budget.h"

#include "base/clock.h"
#include "sampler/map_sizes.h"
#include "tests/unit/check.h"

TEST(shares_leave_room_for_what_is_fixed)
{
	for (size_t budget = MIN_MEMORY_BUDGET; budget <= 2 * GIB; budget *= 2) {
		struct memory_shares s = budget_divide(budget);
		size_t sum = s.map_bytes + s.process_bytes + s.rule_cache_bytes + s.waiting_bytes +
			     s.name_cache_bytes + s.name_worker_bytes + s.runtime_bytes +
			     4 * s.window_bytes + s.dictionary_bytes + s.backlog_bytes +
			     s.caller_bytes;

		assert_in_range(sum, budget / 2, budget - 20 * MIB);
	}
}

TEST(maps_fit_their_share_on_any_number_of_cpus)
{
	static const uint64_t rates[] = { 19, 2 * 19, 2 * 999, 256 * 19, 256 * 99, 256 * 999 };

	for (size_t i = 0; i < ARRAY_LEN(rates); i++) {
		const size_t budgets[] = { MIN_MEMORY_BUDGET, budget_default(rates[i]) };

		for (size_t j = 0; j < ARRAY_LEN(budgets); j++) {
			struct map_sizes sizes = { .budget_bytes =
							   budget_divide(budgets[j]).map_bytes };

			map_sizes_complete(&sizes, rates[i], UNWIND_AUTO);
			assert_in_range(map_sizes_bytes(&sizes), MIB, sizes.budget_bytes);
		}
	}
}

TEST(default_lets_the_maps_of_256_cpus_hold_every_sample)
{
	for (uint64_t rate = 256 * 19; rate <= 256 * 99; rate += 256 * 80) {
		struct map_sizes sizes = { .budget_bytes =
						   budget_divide(budget_default(rate)).map_bytes };
		uint64_t interval_ns = map_sizes_complete(&sizes, rate, UNWIND_AUTO);

		assert_in_range(interval_ns, NS_PER_SEC / 2, NS_PER_SEC);
		assert_true(sizes.counts >= rate * interval_ns / NS_PER_SEC);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(shares_leave_room_for_what_is_fixed),
		cmocka_unit_test(maps_fit_their_share_on_any_number_of_cpus),
		cmocka_unit_test(default_lets_the_maps_of_256_cpus_hold_every_sample),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
