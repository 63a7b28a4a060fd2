#include "os/safe_open.h"

#include <seccomp.h>
#include <sys/syscall.h>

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

// The newest of a process's filters decides.
static int refuse_openat2(int code)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	int ret = seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1) ||
		  seccomp_rule_add(filter, SCMP_ACT_ERRNO(code), SCMP_SYS(openat2), 0) ||
		  seccomp_load(filter);

	seccomp_release(filter);
	return ret || syscall(SYS_openat2, -1, NULL, NULL, 0) != -1 || errno != code;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		folder_test(links_stay_inside_the_root),
		folder_test(only_stored_elf_files_are_opened),
	};

	return cmocka_run_group_tests_name("with openat2", tests, NULL, NULL) ||
	       refuse_openat2(ENOSYS) || cmocka_run_group_tests_name("ENOSYS", tests, NULL, NULL) ||
	       refuse_openat2(EPERM) || cmocka_run_group_tests_name("EPERM", tests, NULL, NULL);
}
