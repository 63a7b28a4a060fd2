#include "os/timed_call.h"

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
	uint64_t owner;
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

static struct stall blame(const struct timed_call *call)
{
	const struct reading *reading = (const struct reading *)call;

	return (struct stall){ (uint64_t)reading->fd, reading->owner };
}

static const struct timed_call_kind readings = { run, discard, blame, 1 };

static int read_for(uint64_t owner, int fd, uint64_t timeout_ns)
{
	struct reading *reading = NEW(struct reading);

	*reading = (struct reading){ { &readings }, fd, owner, '-' };
	int ret = timed_call_run(&reading->call, timeout_ns);

	if (ret)
		return ret;
	ret = (unsigned char)reading->byte;
	free(reading);
	return ret;
}

static int read_within(int fd, uint64_t timeout_ns)
{
	return read_for(0, fd, timeout_ns);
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

TEST(owner_of_many_obstacles_holds_up_only_its_own_calls)
{
	const uint64_t long_ns = 100 * NS_PER_SEC;
	int silent[2];
	int ready[2];

	assert_int_equal(pipe(silent) | pipe(ready) | pipe(discards), 0);
	assert_int_equal(write(ready[1], "ab", 2), 2);
	for (int i = 0; i < MAX_STUCK_PER_OWNER; i++)
		assert_int_equal(read_for(1, dup(silent[0]), NS_PER_MS), -ETIMEDOUT);
	assert_int_equal(read_for(1, ready[0], long_ns), -ETIMEDOUT);
	assert_int_equal(read_for(2, ready[0], long_ns), 'a');

	close(silent[1]);
	for (int i = 0; i <= MAX_STUCK_PER_OWNER; i++)
		assert_int_equal(next_discarded(), '-');
	assert_int_equal(read_for(1, ready[0], long_ns), 'b');
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stuck_call_holds_up_only_those_like_it_and_only_while_it_is_stuck),
		cmocka_unit_test(owner_of_many_obstacles_holds_up_only_its_own_calls),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
