// Merging any profiles keeps every total.
#include "profile/merge.h"
#include "tests/unit/profile/random_profile.h"

#define SEEDS 200

TEST(each_stack_has_the_sum_of_its_values)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		AUTO(merger_free) struct merger merger = { 0 };
		struct ledger ledger = { 0 };
		int64_t duration_ns = 0;

		// The first comes again, so that there are equal samples to add up.
		for (uint64_t part = 0; part < 4; part++) {
			AUTO_DESTROY(profile)
			struct profile *profile = random_profile(seed + part % 3 * SEEDS);

			assert_int_equal(merger_add(&merger, profile, NULL), 0);
			ledger_add(&ledger, profile, 1);
			duration_ns += profile->duration_ns;
		}
		assert_int_equal(merger.sum->duration_ns, duration_ns);
		ledger_add(&ledger, merger.sum, -1);
		assert_int_equal(profile_sample_count(merger.sum), ledger.entries.count);
		assert_balanced(&ledger, seed);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_stack_has_the_sum_of_its_values),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
