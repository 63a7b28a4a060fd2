#include "symbolize/generated_code.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>

#include "base/scope.h"
#include "os/cpu_event.h"
#include "tests/unit/check.h"

// Stops one of this process's perf events, as the kernel does when its CPU goes offline.
static bool stop_an_event(void)
{
	AUTO_CLOSEDIR DIR *fds = opendir("/proc/self/fd");

	for (const struct dirent *entry; fds && (entry = readdir(fds));) {
		char target[64] = "";

		if (readlinkat(dirfd(fds), entry->d_name, target, sizeof(target) - 1) > 0 &&
		    strstr(target, "[perf_event]"))
			return !ioctl((int)strtol(entry->d_name, NULL, 10), PERF_EVENT_IOC_DISABLE,
				      0);
	}
	return false;
}

TEST(cpu_that_went_unheard_is_owned_up_to_and_followed_again)
{
	struct generated_code *code = generated_code_create();
	// Without the right to perf events there are none, and every update says so.
	bool may_follow = stop_an_event();

	usleep(2 * CPU_EVENT_MAX_STANDSTILL_NS / 1000);
	assert_false(generated_code_update(code));
	assert_int_equal(generated_code_update(code), may_follow);
	generated_code_destroy(code);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cpu_that_went_unheard_is_owned_up_to_and_followed_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
