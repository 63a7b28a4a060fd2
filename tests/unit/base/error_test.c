#include "base/error.h"

#include "base/log.h"
#include "tests/unit/files.h"

TEST(context_goes_in_front_and_keeps_the_remedy)
{
	struct error err = { 0 };

	assert_int_equal(error_set(&err, -ENOENT, "open %s", "a"), -ENOENT);
	error_remedy(&err, -ENOENT, "Make %s.", "it");
	assert_int_equal(error_wrap(&err, -EIO, "step %d", 2), -EIO);
	assert_string_equal(err.message, "step 2: open a: No such file or directory");
	assert_string_equal(err.remedy, "Make it.");

	error_say(&err, -EIO, "another");
	assert_string_equal(err.message, "another");
	assert_string_equal(err.remedy, "");
}

TEST(a_lack_of_descriptors_is_not_blamed_on_the_file)
{
	struct error err = { 0 };

	error_set(&err, -EMFILE, "write to the folder");
	assert_contains(err.remedy, "ulimit");
	error_remedy(&err, -EMFILE, "Name another folder.");
	assert_contains(err.remedy, "ulimit");
}

TEST(the_description_is_optional)
{
	assert_int_equal(error_set(NULL, -1, "a"), -1);
	assert_int_equal(error_say(NULL, -2, "a"), -2);
	assert_int_equal(error_wrap(NULL, -3, "a"), -3);
	assert_int_equal(error_remedy(NULL, -4, "a"), -4);
}

TEST(a_long_name_does_not_push_out_the_cause)
{
	struct error err = { 0 };

	error_set(&err, -ENOENT, "open %2000s", "a");
	assert_contains(err.message, "...: No such file or directory");
	error_say(&err, -EIO, "the cause");
	error_wrap(&err, -EIO, "read %2000s", "a");
	assert_memory_equal(err.message, "read ", 5);
	assert_contains(err.message, "...: the cause");
}

TEST(messages_are_printable_and_debug_ones_need_verbose)
{
	struct error err = { "bad \033[0m", "Do\nthis." };
	int saved = divert(STDERR_FILENO, "log");

	log_error(&err);
	log_status("only for a terminal");
	log_warning("%s", "\xff");
	log_debug("hidden");
	log_set_verbose(true);
	log_debug("shown");
	restore(STDERR_FILENO, saved);
	assert_new_string(file_text("log"), "sonde: bad \\x1b[0m\n  Do\\x0athis.\n"
					    "sonde: warning: \\xff\nsonde: shown\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(context_goes_in_front_and_keeps_the_remedy),
		cmocka_unit_test(a_lack_of_descriptors_is_not_blamed_on_the_file),
		cmocka_unit_test(the_description_is_optional),
		cmocka_unit_test(a_long_name_does_not_push_out_the_cause),
		folder_test(messages_are_printable_and_debug_ones_need_verbose),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
