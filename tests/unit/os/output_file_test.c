#include "os/output_file.h"

#include <sys/resource.h>

#include "tests/unit/files.h"

static struct error err;

static int write_text(const char *path, const char *text)
{
	AUTO_DESTROY(output_file) struct output_file *file = NULL;
	int ret = output_file_create(path, &file, &err);

	return ret ? ret : output_file_write(file, text, strlen(text), &err);
}

static int check_only(const char *path)
{
	AUTO_DESTROY(output_file) struct output_file *file = NULL;

	return output_file_create(path, &file, &err);
}

static mode_t mode_of(const char *path)
{
	struct stat status;

	assert_int_equal(lstat(path, &status), 0);
	return status.st_mode;
}

TEST(checking_changes_nothing)
{
	put_text("old", "before");
	assert_int_equal(check_only("old"), 0);
	assert_int_equal(check_only("new"), 0);
	assert_new_string(file_text("old"), "before");
	assert_int_equal(count_files("."), 1);
}

TEST(a_reader_of_the_old_file_keeps_it_whole)
{
	put_text("a", "before");
	AUTO_CLOSE int reader = open("a", O_RDONLY);

	assert_int_equal(write_text("a", "after"), 0);
	assert_new_string(drain(reader), "before");
	assert_new_string(file_text("a"), "after");
	assert_int_equal(count_files("."), 1);
}

TEST(a_new_file_follows_the_umask_and_an_old_one_keeps_its_mode)
{
	mode_t before = umask(027);

	assert_int_equal(write_text("a", "x"), 0);
	assert_int_equal(mode_of("a"), S_IFREG | 0640);
	assert_int_equal(chmod("a", 04604), 0);
	assert_int_equal(write_text("a", "y"), 0);
	assert_int_equal(mode_of("a"), S_IFREG | 0604);
	umask(before);
}

TEST(links_are_followed_and_kept)
{
	assert_false(mkdir("in", 0700) || symlink("in/link", "link") ||
		     symlink("target", "in/link"));
	assert_int_equal(write_text("link", "first"), 0);
	assert_int_equal(write_text("link", "second"), 0);
	assert_new_string(file_text("in/target"), "second");
	assert_true(S_ISLNK(mode_of("link")) && S_ISLNK(mode_of("in/link")));
}

TEST(the_longest_name_works)
{
	AUTO_FREE char *name = mem_printf("%0255d", 1);

	assert_int_equal(write_text(name, "x"), 0);
	assert_new_string(file_text(name), "x");
}

TEST(what_cannot_be_written_is_refused_at_once)
{
	AUTO_FREE char *too_long = mem_printf("%0256d", 1);

	put_text("file", "");
	assert_false(mkdir("folder", 0700) || symlink("loop", "loop"));
	assert_int_equal(check_only("missing/a"), -ENOENT);
	assert_string_equal(err.message, "cannot write missing/a: No such file or directory");
	assert_contains(err.remedy, "Create the folder");
	assert_int_equal(check_only("folder"), -EISDIR);
	assert_int_equal(check_only("folder/"), -EISDIR);
	assert_int_equal(check_only("file/a"), -ENOTDIR);
	assert_int_equal(check_only("loop"), -ELOOP);
	assert_int_equal(check_only(too_long), -ENAMETOOLONG);
	assert_int_equal(check_only(""), -EINVAL);
	assert_int_equal(check_only("/dev/fd/999"), -ENOENT);
}

TEST(a_failed_write_leaves_the_old_file_and_nothing_else)
{
	struct rlimit before;

	put_text("a", "before");
	getrlimit(RLIMIT_FSIZE, &before);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 4, before.rlim_max });
	int ret = write_text("a", "more than four bytes");

	setrlimit(RLIMIT_FSIZE, &before);
	assert_int_equal(ret, -EFBIG);
	assert_new_string(file_text("a"), "before");
	assert_int_equal(count_files("."), 1);
}

TEST(a_full_device_is_an_error)
{
	assert_int_equal(write_text("/dev/full", "x"), -ENOSPC);
	assert_contains(err.remedy, "Free some space");
}

TEST(a_pipe_is_written_in_place)
{
	assert_int_equal(mkfifo("pipe", 0600), 0);
	AUTO_CLOSE int reader = open("pipe", O_RDONLY | O_NONBLOCK);

	assert_int_equal(write_text("pipe", "through"), 0);
	assert_new_string(drain(reader), "through");
	assert_true(S_ISFIFO(mode_of("pipe")));
}

TEST(a_closed_pipe_is_an_error_and_no_signal)
{
	int ends[2];

	assert_int_equal(pipe(ends), 0);
	AUTO_FREE char *reading = mem_printf("/dev/fd/%d", ends[0]);
	AUTO_FREE char *writing = mem_printf("/dev/fd/%d", ends[1]);

	assert_int_equal(check_only(reading), -EBADF);
	close(ends[0]);
	assert_int_equal(write_text(writing, "x"), -EPIPE);
	close(ends[1]);
}

TEST(redirected_standard_output_is_appended_to_under_any_name)
{
	put_text("log", "0");
	int saved = divert(STDOUT_FILENO, "log");
	int failed = write_text("-", "1") || write_text("/dev/stdout", "2");

	restore(STDOUT_FILENO, saved);
	assert_false(failed);
	assert_new_string(file_text("log"), "012");
}

static bool same(const char *first, const char *second)
{
	AUTO_DESTROY(output_file) struct output_file *a = NULL;
	AUTO_DESTROY(output_file) struct output_file *b = NULL;

	assert_false(output_file_create(first, &a, &err) || output_file_create(second, &b, &err));
	return output_file_same(a, b);
}

TEST(one_file_is_known_under_any_spelling)
{
	put_text("old", "");
	assert_false(mkdir("in", 0700) || symlink("new", "link"));
	assert_true(same("new", "in/../new"));
	assert_true(same("new", "link"));
	assert_true(same("old", "./old"));
	assert_true(same("-", "/dev/stdout"));
	assert_false(same("new", "in/new"));
	assert_false(same("new", "old"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		folder_test(checking_changes_nothing),
		folder_test(a_reader_of_the_old_file_keeps_it_whole),
		folder_test(a_new_file_follows_the_umask_and_an_old_one_keeps_its_mode),
		folder_test(links_are_followed_and_kept),
		folder_test(the_longest_name_works),
		folder_test(what_cannot_be_written_is_refused_at_once),
		folder_test(a_failed_write_leaves_the_old_file_and_nothing_else),
		folder_test(a_full_device_is_an_error),
		folder_test(a_pipe_is_written_in_place),
		folder_test(a_closed_pipe_is_an_error_and_no_signal),
		folder_test(redirected_standard_output_is_appended_to_under_any_name),
		folder_test(one_file_is_known_under_any_spelling),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
