#include "base/safe_open.h"

#include "base/clock.h"
#include "tests/unit/files.h"

#define PATIENCE (60 * NS_PER_SEC)

static int open_in(const char *root, const char *path)
{
	AUTO_CLOSE int root_fd = open(root, O_PATH);
	AUTO_CLOSE int located = safe_locate(root_fd, path, PATIENCE);

	return located < 0 ? located : safe_open_elf(located, PATIENCE);
}

TEST(links_stay_inside_the_root)
{
	static const char *const paths[] = { "/a", "absolute", "upward", "../a" };

	assert_false(mkdir("root", 0700) || symlink("/a", "root/absolute") ||
		     symlink("../a", "root/upward"));
	put_text("a", "\177ELF outside");
	put_text("root/a", "\177ELF inside");
	for (size_t i = 0; i < 4; i++) {
		AUTO_CLOSE int fd = open_in("root", paths[i]);

		assert_new_string(drain(fd), "\177ELF inside");
	}
}

TEST(only_stored_elf_files_are_opened)
{
	assert_false(mkfifo("pipe", 0600) || symlink("loop", "loop"));
	put_text("script", "#!/bin/sh");
	put_text("empty", "");
	assert_int_equal(open_in(".", "pipe"), -EINVAL);
	assert_int_equal(open_in(".", "."), -EINVAL);
	assert_int_equal(open_in("/", "/dev/null"), -EINVAL);
	assert_int_equal(open_in("/", "/proc/version"), -EINVAL);
	assert_int_equal(open_in(".", "script"), -ENOEXEC);
	assert_int_equal(open_in(".", "empty"), -ENOEXEC);
	assert_int_equal(open_in(".", "loop"), -ELOOP);
	assert_int_equal(open_in(".", "missing"), -ENOENT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		folder_test(links_stay_inside_the_root),
		folder_test(only_stored_elf_files_are_opened),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
