#include "cli/outputs.h"

#include "tests/unit/files.h"
#include "tests/unit/format/example.h"

#define PATHS(...)                                                                                 \
	(const char *[]){ __VA_ARGS__ }, sizeof((const char *[]){ __VA_ARGS__ }) / sizeof(char *)
#define FOLDED "app;main 3\n"

static struct error err;

static int write_example(const char *const *paths, size_t count, const char *format)
{
	AUTO_DESTROY(profile) struct profile *profile = cpu_profile();
	AUTO_DESTROY(outputs) struct outputs *outputs = NULL;
	int ret = outputs_create(paths, count, format, &outputs, &err);

	ADD_STACK(profile, "app", 3, "main");
	return ret ? ret : outputs_write(outputs, profile);
}

static bool is_gzip(const char *path)
{
	AUTO_FREE char *text = file_text(path);

	return !strncmp(text, "\x1f\x8b", 2);
}

TEST(the_extension_picks_the_format)
{
	assert_int_equal(write_example(PATHS("a.pb.gz", "a.PPROF", "a.folded"), NULL), 0);
	assert_true(is_gzip("a.pb.gz") && is_gzip("a.PPROF"));
	assert_new_string(file_text("a.folded"), FOLDED);
}

TEST(a_named_format_overrides_it)
{
	assert_int_equal(write_example(PATHS("a.pb.gz", "plain"), "folded"), 0);
	assert_new_string(file_text("a.pb.gz"), FOLDED);
	assert_new_string(file_text("plain"), FOLDED);
}

TEST(a_stream_gets_pprof)
{
	int saved = divert(STDOUT_FILENO, "out");
	int ret = write_example(PATHS("-", "/dev/null"), NULL);

	restore(STDOUT_FILENO, saved);
	assert_int_equal(ret, 0);
	assert_true(is_gzip("out"));
}

TEST(bad_usage_is_refused_and_changes_no_file)
{
	assert_int_equal(write_example(PATHS("a.folded", "a.xyz"), NULL), -EINVAL);
	assert_contains(err.message, "a.xyz");
	assert_contains(err.remedy, "pprof (.pb.gz, .pprof), folded (.folded)");
	assert_int_equal(write_example(PATHS("a.folded"), "xyz"), -EINVAL);
	assert_contains(err.message, "no format 'xyz'");
	assert_int_equal(write_example(PATHS("a.folded", "./a.folded"), NULL), -EINVAL);
	assert_contains(err.message, "the same file");
	assert_int_equal(count_files("."), 0);
}

TEST(a_terminal_gets_only_text)
{
	AUTO_CLOSE int terminal = open_terminal();

	assert_int_equal(write_example(PATHS(ptsname(terminal)), NULL), -EINVAL);
	assert_contains(err.message, "terminal");
	assert_int_equal(write_example(PATHS(ptsname(terminal)), "folded"), 0);
	assert_new_string(drain(terminal), "app;main 3\r\n");
}

TEST(one_failure_does_not_cost_the_other_outputs)
{
	int saved = divert(STDERR_FILENO, "log");
	int ret = write_example(PATHS("/dev/full", "a.folded"), NULL);

	restore(STDERR_FILENO, saved);
	AUTO_FREE char *log = file_text("log");

	assert_int_equal(ret, -ENOSPC);
	assert_contains(log, "cannot write /dev/full: No space left");
	assert_new_string(file_text("a.folded"), FOLDED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		folder_test(the_extension_picks_the_format),
		folder_test(a_named_format_overrides_it),
		folder_test(a_stream_gets_pprof),
		folder_test(bad_usage_is_refused_and_changes_no_file),
		folder_test(a_terminal_gets_only_text),
		folder_test(one_failure_does_not_cost_the_other_outputs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
