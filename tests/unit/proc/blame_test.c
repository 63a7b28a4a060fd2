#include "proc/blame.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/unit/check.h"

TEST(a_fork_is_another_obstacle_of_the_same_owner)
{
	pid_t child = fork();

	if (!child)
		_exit(pause());
	assert_true(child > 0);
	struct stall own = blame_process((uint32_t)getpid(), "lock");
	struct stall forked = blame_process((uint32_t)child, "lock");

	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	assert_int_equal(own.owner, forked.owner);
	assert_int_not_equal(own.obstacle, forked.obstacle);
	assert_int_not_equal(own.obstacle, blame_process((uint32_t)getpid(), "file").obstacle);
	// One that is gone has no cgroup.
	assert_int_not_equal(own.owner, blame_process((uint32_t)child, "lock").owner);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_fork_is_another_obstacle_of_the_same_owner),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
