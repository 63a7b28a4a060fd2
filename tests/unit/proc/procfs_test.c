#include "proc/procfs.h"

#include <unistd.h>

#include "tests/unit/check.h"

TEST(a_name_cannot_forge_the_status)
{
	struct process_status status;

	assert_true(
		procfs_parse_status("9 (a) Z 1 (b) S 1 9 9 0 -1 4 5 6 0 0 7 8 100 50 20 0 3 0 99 1 "
				    "2 3 4 5 777 0",
				    &status));
	assert_int_equal(status.state, 'S');
	assert_true(status.is_exiting && status.has_reaped);
	assert_int_equal(status.thread_count, 3);
	assert_int_equal(status.start_stack, 777);
	assert_int_equal(status.children_cpu_ns, 150 * (1000000000 / sysconf(_SC_CLK_TCK)));
	assert_false(procfs_parse_status("9 (a) S 1 9", &status));
	assert_false(procfs_parse_status("9 (a)", &status));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_name_cannot_forge_the_status),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
