#include "base/timed_call.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "tests/unit/check.h"

// Reads a byte. One that is discarded says so on `discards`.
struct reading {
	struct timed_call call;
	int fd;
	char byte;
};

static int discards[2];

static void run(struct timed_call *call)
{
	struct reading *reading = (struct reading *)call;

	(void)!read(reading->fd, &reading->byte, 1);
}

static void discard(struct timed_call *call)
{
	char byte = ((struct reading *)call)->byte;

	free(call);
	(void)!write(discards[1], &byte, 1);
}

static bool has_same_fd(const struct timed_call *a, const struct timed_call *b)
{
	return ((const struct reading *)a)->fd == ((const struct reading *)b)->fd;
}

static const struct timed_call_kind readings = { run, discard, has_same_fd, 1 };

static int read_within(int fd, uint64_t timeout_ns)
{
	struct reading *reading = NEW(struct reading);

	*reading = (struct reading){ { &readings }, fd, '-' };
	int ret = timed_call_run(&reading->call, timeout_ns);

	if (ret)
		return ret;
	ret = (unsigned char)reading->byte;
	free(reading);
	return ret;
}

static char next_discarded(void)
{
	char byte = 0;

	assert_int_equal(read(discards[0], &byte, 1), 1);
	return byte;
}

TEST(stuck_call_holds_up_only_those_like_it_and_only_while_it_is_stuck)
{
	const uint64_t long_ns = 100 * NS_PER_SEC;
	int silent[2];
	int ready[2];

	assert_int_equal(pipe(silent) | pipe(ready) | pipe(discards), 0);
	assert_int_equal(write(ready[1], "ab", 2), 2);
	assert_int_equal(read_within(ready[0], long_ns), 'a');
	assert_int_equal(read_within(silent[0], NS_PER_MS), -ETIMEDOUT);
	assert_int_equal(read_within(silent[0], long_ns), -ETIMEDOUT);
	assert_int_equal(next_discarded(), '-');
	assert_int_equal(read_within(ready[0], long_ns), 'b');

	assert_int_equal(write(silent[1], "cd", 2), 2);
	assert_int_equal(next_discarded(), 'c');
	assert_int_equal(read_within(silent[0], long_ns), 'd');
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stuck_call_holds_up_only_those_like_it_and_only_while_it_is_stuck),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
