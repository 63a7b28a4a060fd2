#include "store/window_folder.h"

#include <sys/file.h>

#include "base/numbers.h"
#include "tests/unit/files.h"

#define BLOCK ((size_t)4096)
#define FIRST "sonde-20260131T093000.250Z-10000ms-1.pb.gz"

static struct error err;

static struct window_folder *open_folder(const char *path, size_t blocks)
{
	struct folder_options options = { path, blocks * BLOCK, .owner = FOLDER_NO_OWNER };
	struct window_folder *folder = NEW(struct window_folder);

	assert_int_equal(window_folder_open(folder, &options, STORED_SUFFIX, 1024, &err), 0);
	return folder;
}

static void close_folder(struct window_folder *folder)
{
	window_folder_close(folder);
	free(folder);
}

static void add(struct window_folder *folder, size_t blocks)
{
	AUTO_FREE struct window_file *file = mem_alloc(1, sizeof(*file) + blocks * BLOCK);

	file->time_ns = 1769851800250999999;
	file->duration_ns = 9999999999;
	file->size = blocks * BLOCK;
	assert_int_equal(window_folder_add(folder, file, &err), 0);
}

TEST(only_the_exact_name_is_a_windows)
{
	static const char *const others[] = {
		"sonde-",
		"sonde-20260131T093000.250Z-10000ms-1.pb.gz.tmp",
		"sonde-20260131T093000.250Z-10000ms-01.pb.gz",
		"sonde-20260231T093000.250Z-10000ms-1.pb.gz",
		"sonde-20260131T093000.250Z-10000ms-1.pending",
		"sonde-20260131T093000.250Z-10000ms-99999999999999999999.pb.gz",
	};
	struct window_name name;

	assert_true(window_name_parse(FIRST, STORED_SUFFIX, &name));
	assert_int_equal(name.start_ms, 1769851800250);
	assert_int_equal(name.duration_ms, 10000);
	for (size_t i = 0; i < ARRAY_LEN(others); i++)
		assert_false(window_name_parse(others[i], STORED_SUFFIX, &name));
}

TEST(newest_window_stays_even_if_it_is_too_large)
{
	struct window_folder *folder = open_folder("a/b", 2);

	add(folder, 1);
	assert_int_equal(access("a/b/" FIRST, R_OK), 0);
	add(folder, 1);
	assert_int_equal(folder->evicted, 0);
	add(folder, 3);
	assert_int_equal(folder->evicted, 2);
	assert_int_equal(folder->last_evicted.sequence, 2);
	assert_int_equal(count_files("a/b"), 1);
	close_folder(folder);
}

TEST(oldest_go_first_when_there_are_more_than_it_remembers)
{
	static const char block[BLOCK];

	put_file("model", block, BLOCK);
	for (uint64_t i = 1; i <= 2500; i++) {
		struct window_name name = { .start_ms = 9000 - (int64_t)i, .sequence = i };

		assert_int_equal(link("model", window_name_format(&name, STORED_SUFFIX).text), 0);
	}
	struct window_folder *folder = open_folder(".", 100);

	add(folder, 1);
	assert_int_equal(folder->evicted, 2401);
	assert_int_equal(folder->last_evicted.sequence, 2401);
	assert_int_equal(folder->count, 100);
	assert_int_equal(count_files("."), 101);
	close_folder(folder);
}

TEST(links_are_neither_followed_nor_deleted)
{
	put_text("precious", "mine");
	assert_int_equal(symlink("precious", FIRST), 0);
	assert_int_equal(symlink("precious", ".sonde-window.tmp"), 0);
	struct window_folder *folder = open_folder(".", 1);

	add(folder, 1);
	add(folder, 1);
	assert_int_equal(folder->last_evicted.sequence, 2);
	assert_new_string(file_text(FIRST), "mine");
	assert_int_equal(count_files("."), 3);
	close_folder(folder);
}

TEST(folder_that_was_removed_is_made_again)
{
	struct window_folder *folder = open_folder("gone", 1);

	add(folder, 1);
	assert_int_equal(unlink("gone/" FIRST) || rmdir("gone"), 0);
	add(folder, 1);
	assert_int_equal(folder->evicted, 0);
	assert_int_equal(count_files("gone"), 1);
	close_folder(folder);
}

static int lock_error(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY);

	return flock(fd, LOCK_EX | LOCK_NB) ? errno : 0;
}

TEST(folder_that_was_moved_is_left_alone_and_the_lock_follows_the_path)
{
	struct window_folder *folder = open_folder("parent/dir", 1);
	int saved = divert(STDERR_FILENO, "log");

	add(folder, 1);
	assert_int_equal(rename("parent/dir", "first") || mkdir("parent/dir", 0700), 0);
	add(folder, 1);
	assert_int_equal(rename("parent", "second"), 0);
	add(folder, 1);
	restore(STDERR_FILENO, saved);
	AUTO_FREE char *log = file_text("log");

	assert_contains(log, "parent/dir was moved");
	assert_int_equal(folder->evicted, 0);
	assert_int_equal(count_files("first"), 1);
	assert_int_equal(count_files("second/dir"), 1);
	assert_int_equal(count_files("parent/dir"), 1);
	assert_int_equal(folder->count, 1);
	assert_int_equal(lock_error("first") || lock_error("second/dir"), 0);
	assert_int_equal(lock_error("parent/dir"), EWOULDBLOCK);
	close_folder(folder);
}

TEST(link_is_followed_to_its_new_folder_unless_another_agent_has_that)
{
	assert_int_equal(mkdir("old", 0700) || symlink("old", "link"), 0);
	struct window_folder *other = open_folder("new", 9);
	struct window_folder *folder = open_folder("link", 9);

	add(other, 1);
	assert_int_equal(unlink("link") || symlink("new", "link"), 0);
	assert_int_equal(window_folder_add(folder, &(struct window_file){ 0 }, &err), -EBUSY);
	assert_contains(err.message, "another sonde agent");
	close_folder(other);
	add(folder, 1);
	assert_int_equal(count_files("old"), 0);
	assert_int_equal(count_files("new"), 2);
	assert_int_equal(folder->count, 2);
	close_folder(folder);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_the_exact_name_is_a_windows),
		folder_test(newest_window_stays_even_if_it_is_too_large),
		folder_test(oldest_go_first_when_there_are_more_than_it_remembers),
		folder_test(links_are_neither_followed_nor_deleted),
		folder_test(folder_that_was_removed_is_made_again),
		folder_test(folder_that_was_moved_is_left_alone_and_the_lock_follows_the_path),
		folder_test(link_is_followed_to_its_new_folder_unless_another_agent_has_that),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
