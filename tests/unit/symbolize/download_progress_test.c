#include "symbolize/download_progress.h"

#include "tests/unit/check.h"

TEST(rounds_of_waiting_are_no_progress)
{
	struct download_progress progress = { .advanced_ns = 7 };

	for (long round = 1; round < 1000; round++)
		download_progress_note(&progress, round, 0, 100);
	// The library counts from 1 again when it retries.
	download_progress_note(&progress, 1, 0, 100);
	assert_int_equal(progress.advanced_ns, 7);
	assert_false(progress.has_answer);
}

TEST(bytes_are_progress_with_or_without_a_length)
{
	static const long totals[] = { -1, 0, 1 << 20 };

	for (int i = 0; i < 3; i++) {
		struct download_progress progress = { 0 };

		download_progress_note(&progress, 1, 0, 10);
		download_progress_note(&progress, 16384, totals[i], 20);
		assert_int_equal(progress.advanced_ns, 20);
		download_progress_note(&progress, 32768, totals[i], 30);
		download_progress_note(&progress, 32768, totals[i], 40);
		assert_int_equal(progress.advanced_ns, 30);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rounds_of_waiting_are_no_progress),
		cmocka_unit_test(bytes_are_progress_with_or_without_a_length),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
