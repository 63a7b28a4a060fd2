#include "proc/modules.h"

#include "base/clock.h"
#include "base/scope.h"
#include "tests/unit/check.h"

static uint32_t hold(struct modules *modules, uint64_t inode)
{
	return modules_hold(modules, &(struct file_identity){ .inode = inode });
}

TEST(file_that_comes_back_keeps_its_id_until_it_is_forgotten)
{
	AUTO(modules_free) struct modules modules = { .max_id = 100 };
	uint32_t id = hold(&modules, 7);

	modules_forget(&modules, NO_DEADLINE);
	modules_release(&modules, id);
	modules_forget(&modules, 0);
	assert_int_equal(hold(&modules, 7), id);
	modules_release(&modules, id);
	modules_forget(&modules, NO_DEADLINE);
	assert_false(modules_know(&modules, id));
	assert_int_not_equal(hold(&modules, 7), id);
}

// The long-lived file goes at every point of a round in turn, just before the count reaches it too.
TEST(id_rests_for_half_a_round_before_another_file_gets_it)
{
	for (uint64_t lifetime = 0; lifetime < 250; lifetime++) {
		AUTO(modules_free) struct modules modules = { .max_id = 100 };
		uint32_t long_lived = hold(&modules, UINT64_MAX);

		for (uint64_t inode = 0; inode < lifetime + 48; inode++) {
			if (inode == lifetime)
				modules_release(&modules, long_lived);
			modules_forget(&modules, NO_DEADLINE);
			uint32_t id = hold(&modules, inode);

			assert_in_range(id, 1, 100);
			assert_int_not_equal(id, long_lived);
			modules_release(&modules, id);
		}
	}
}

TEST(churn_leaves_a_bounded_number)
{
	AUTO(modules_free) struct modules modules = { .max_id = 40000 };

	for (uint64_t inode = 0; inode < 100000; inode++)
		modules_release(&modules, hold(&modules, inode));
	assert_int_equal(modules.by_id.count, 8192);
	assert_int_equal(modules.by_contents.count, 8192);
	assert_int_equal(modules.skipped.count, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(file_that_comes_back_keeps_its_id_until_it_is_forgotten),
		cmocka_unit_test(id_rests_for_half_a_round_before_another_file_gets_it),
		cmocka_unit_test(churn_leaves_a_bounded_number),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
