#include "symbolize/generated_code.h"

#include "os/perf_event.h"
#include "tests/unit/check.h"
#include "tests/unit/fake_hotplug.h"

TEST(cpu_that_was_offline_makes_one_update_incomplete)
{
	const struct perf_event_attr attr = { .config = PERF_COUNT_SW_DUMMY };
	// Without the right to perf events there are no rings, and every update says so.
	bool may_follow = perf_event_open_software(attr, 0) >= 0;
	struct generated_code *code = generated_code_create();

	assert_int_equal(generated_code_update(code), may_follow);
	topology_inode++;
	assert_false(generated_code_update(code));
	assert_int_equal(generated_code_update(code), may_follow);
	generated_code_destroy(code);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cpu_that_was_offline_makes_one_update_incomplete),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
