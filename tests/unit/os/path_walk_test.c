#include "os/path_walk.h"

#include <linux/openat2.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/syscall.h>

#include "base/numbers.h"
#include "tests/unit/files.h"

// The inode that a descriptor refers to, or the error that is in its place. Closes it.
static int64_t outcome(int fd)
{
	struct stat status;

	if (fd < 0)
		return fd;
	assert_false(fstat(fd, &status) || close(fd));
	return (int64_t)status.st_ino;
}

static int ask_kernel(int root_fd, const char *path)
{
	struct open_how how = { .flags = O_PATH,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	int fd;

	// EAGAIN is no answer: another process renamed something meanwhile.
	do
		fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
	while (fd < 0 && errno == EAGAIN);
	return fd < 0 ? -errno : fd;
}

TEST(every_path_leads_where_the_kernel_says)
{
	static const char *const names[] = { "",    ".",    "..",   "a",    "file", "top",  "up",
					     "far", "deep", "last", "loop", "gone", "slash" };
	size_t path_count = 1;
	size_t found = 0;

	assert_false(mkdir("root", 0700) || mkdir("root/a", 0700) || mkdir("root/a/a", 0700) ||
		     symlink("/", "root/a/top") || symlink("..", "root/a/a/up") ||
		     symlink("../../../..", "root/far") || symlink("a/a", "root/deep") ||
		     symlink("/deep/up/file", "root/a/last") || symlink("loop", "root/loop") ||
		     symlink("nowhere", "root/gone") || symlink("file/", "root/slash"));
	put_text("file", "");
	put_text("root/file", "");
	put_text("root/a/file", "");
	AUTO_CLOSE int root_fd = open("root", O_PATH);

	for (int depth = 1; depth <= 4; depth++) {
		path_count *= ARRAY_LEN(names);
		for (size_t number = 0; number < path_count; number++) {
			char path[64];
			int length = 0;

			for (size_t i = 0, left = number; i < (size_t)depth;
			     i++, left /= ARRAY_LEN(names))
				length += snprintf(path + length, sizeof(path) - (size_t)length,
						   "%s%s", i ? "/" : "",
						   names[left % ARRAY_LEN(names)]);
			int64_t expected = outcome(ask_kernel(root_fd, path));
			int64_t seen = outcome(path_walk(root_fd, path));

			if (seen != expected)
				fail_msg("'%s' gives %lld, not %lld", path, (long long)seen,
					 (long long)expected);
			found += seen > 0;
		}
	}
	assert_true(found > 500);
}

TEST(magic_links_are_refused)
{
	AUTO_FREE char *path = mem_printf("/proc/%d/root/proc/version", getpid());
	AUTO_CLOSE int root_fd = open("/", O_PATH);

	assert_true(outcome(path_walk(root_fd, "/proc/version")) > 0);
	assert_int_equal(path_walk(root_fd, path), -ELOOP);
}

static void *move_out_and_back(void *is_done)
{
	while (!atomic_load((atomic_bool *)is_done)) {
		rename("root/a", "a");
		rename("a", "root/a");
	}
	return NULL;
}

TEST(a_folder_that_is_moved_away_does_not_lead_out)
{
	atomic_bool is_done = false;
	size_t escapes = 0;
	pthread_t mover;

	assert_false(mkdir("root", 0700) || mkdir("root/a", 0700) || mkdir("root/a/b", 0700));
	put_text("secret", "");
	AUTO_CLOSE int root_fd = open("root", O_PATH);

	assert_false(pthread_create(&mover, NULL, move_out_and_back, &is_done));
	for (int i = 0; i < 5000; i++)
		escapes += outcome(path_walk(root_fd, "a/b/../../secret")) != -ENOENT;
	atomic_store(&is_done, true);
	pthread_join(mover, NULL);
	assert_int_equal(escapes, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		folder_test(every_path_leads_where_the_kernel_says),
		cmocka_unit_test(magic_links_are_refused),
		folder_test(a_folder_that_is_moved_away_does_not_lead_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
