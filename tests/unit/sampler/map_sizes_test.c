#include "sampler/map_sizes.h"

#include "base/clock.h"
#include "tests/unit/check.h"

TEST(the_counts_hold_every_sample_of_an_interval)
{
	static const uint64_t rates[] = { 19, 2 * 999, 256 * 19, 256 * 99, 256 * 999 };

	for (size_t i = 0; i < sizeof(rates) / sizeof(*rates); i++) {
		struct map_sizes sizes = { 0 };
		uint64_t interval_ns = map_sizes_complete(&sizes, rates[i], UNWIND_AUTO);

		assert_in_range(interval_ns, 100 * NS_PER_MS, NS_PER_SEC);
		assert_in_range(sizes.counts, rates[i] * interval_ns / NS_PER_SEC, 50000);
	}
}

TEST(a_size_that_was_set_is_kept)
{
	struct map_sizes sizes = { 0 };

	assert_int_equal(map_sizes_set(&sizes, "counts", 3, NULL), 0);
	assert_int_equal(map_sizes_set(&sizes, "ring", 1000000, NULL), 0);
	map_sizes_complete(&sizes, 999, UNWIND_AUTO);
	assert_int_equal(sizes.counts, 3);
	assert_int_equal(sizes.ring_bytes, 1 << 20);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_counts_hold_every_sample_of_an_interval),
		cmocka_unit_test(a_size_that_was_set_is_kept),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
