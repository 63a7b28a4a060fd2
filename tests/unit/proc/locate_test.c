#include "proc/locate.h"

#include <sys/resource.h>

#include "tests/unit/files.h"

TEST(a_file_whose_record_has_no_path_is_named_inside_its_root)
{
	assert_false(mkdir("root", 0700) || mkdir("root/bin", 0700));
	put_text("root/bin/app", "");
	AUTO_CLOSE int root_fd = open("root", O_PATH);
	AUTO_CLOSE int fd = open("root/bin/app", O_PATH);
	const struct root root = { .fd = root_fd };
	const struct code_region pathless = { .path = "/" };
	const struct code_region usual = { .path = "/lib/a (deleted)" };

	assert_false(unlink("root/bin/app"));
	assert_new_string(locate_found_path(fd, &pathless, &root), "/bin/app");
	assert_new_string(
		locate_found_path(fd, &(struct code_region){ .path = "/ (deleted)" }, &root),
		"/bin/app");
	assert_new_string(locate_found_path(-ENOENT, &pathless, &root), "/");
	assert_new_string(locate_found_path(fd, &usual, &root), "/lib/a");
}

TEST(a_root_that_was_opened_with_the_last_descriptor_is_looked_at_again)
{
	int lowest_free = dup(STDERR_FILENO);
	struct hashmap set = { 0 };
	struct rlimit usual;

	close(lowest_free);
	assert_false(getrlimit(RLIMIT_NOFILE, &usual));
	assert_false(setrlimit(RLIMIT_NOFILE,
			       &(struct rlimit){ (rlim_t)lowest_free + 1, usual.rlim_max }));
	struct root *root = root_open(&set, (uint32_t)getpid());

	assert_false(setrlimit(RLIMIT_NOFILE, &usual));
	assert_true(root && !root->mount_namespace && !root->is_image);
	assert_ptr_equal(root_open(&set, (uint32_t)getpid()), root);
	assert_true(root && root->is_in_host_namespace && root->is_on_host_mount);
	root_release(root);
	root_release(root);
	hashmap_free(&set);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		folder_test(a_file_whose_record_has_no_path_is_named_inside_its_root),
		cmocka_unit_test(
			a_root_that_was_opened_with_the_last_descriptor_is_looked_at_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
