#include "store/window_thread.h"

#include <semaphore.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "tests/unit/check.h"

static sem_t disk_answers;
static int64_t delivered; // a digit for each window

static void *deliver(void *thread)
{
	sem_wait(&disk_answers);
	for (struct window_file *file; (file = window_thread_next(thread, NO_DEADLINE)); free(file))
		delivered = delivered * 10 + file->time_ns;
	return NULL;
}

TEST(while_the_thread_hangs_the_oldest_are_dropped_and_nobody_waits)
{
	struct buffer bytes = { (uint8_t[100]){ 0 }, .count = 100 };
	struct window_thread thread = { 0 };
	size_t dropped = 0;

	sem_init(&disk_answers, 0, 0);
	assert_int_equal(window_thread_start(&thread, 250, deliver, &thread, NULL), 0);
	for (struct profile window = { .time_ns = 1 }; window.time_ns <= 5; window.time_ns++)
		dropped += window_thread_submit(&thread, window_file_create(&window, &bytes));
	assert_int_equal(dropped, 3);
	assert_false(window_thread_stop(&thread, 0));
	sem_post(&disk_answers);
	assert_true(window_thread_stop(&thread, NO_DEADLINE));
	assert_int_equal(delivered, 45);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(while_the_thread_hangs_the_oldest_are_dropped_and_nobody_waits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
