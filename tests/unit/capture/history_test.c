#include "capture/history.h"

#include "tests/unit/check.h"

TEST(the_second_half_is_about_half_however_long_the_capture)
{
	struct history history = { 0 };

	for (uint64_t second = 1; second <= 100000; second++) {
		history_add(&history,
			    &(struct checkpoint){ .elapsed_ns = second, .runs = 3 * second });
		struct checkpoint half = history_second_half(&history);

		assert_in_range(half.elapsed_ns, second / 2, second / 2 + second / 30 + 1);
		assert_int_equal(half.runs, 3 * half.elapsed_ns);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_second_half_is_about_half_however_long_the_capture),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
