#include "agent/courier.h"

#include <semaphore.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "tests/unit/check.h"

static sem_t disk_answers;
static int64_t delivered; // a digit for each window

static void *deliver(void *courier)
{
	sem_wait(&disk_answers);
	for (struct window_file *file; (file = courier_take(courier, NO_DEADLINE)); free(file))
		delivered = delivered * 10 + file->time_ns;
	return NULL;
}

TEST(while_the_thread_hangs_the_oldest_are_dropped_and_nobody_waits)
{
	struct window_file *file = mem_alloc(1, sizeof(*file) + 100);
	struct courier courier = { 0 };
	size_t dropped = 0;

	sem_init(&disk_answers, 0, 0);
	assert_int_equal(courier_start(&courier, 250, deliver, &courier, NULL), 0);
	file->size = 100;
	for (file->time_ns = 1; file->time_ns <= 5; file->time_ns++)
		dropped += courier_give(&courier, file);
	free(file);
	assert_int_equal(dropped, 3);
	assert_false(courier_dismiss(&courier, 0));
	sem_post(&disk_answers);
	assert_true(courier_dismiss(&courier, NO_DEADLINE));
	assert_int_equal(delivered, 45);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(while_the_thread_hangs_the_oldest_are_dropped_and_nobody_waits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
