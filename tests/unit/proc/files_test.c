#include "proc/files.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/unit/check.h"

TEST(a_file_is_known_again_only_in_its_namespace_and_while_it_is_unchanged)
{
	struct files *files = files_create(100);
	struct root *root = root_open(files_roots(files), (uint32_t)getpid());
	int fd = open("program", O_CREAT | O_WRONLY, 0600);
	char path[PATH_MAX];
	struct stat status;

	assert_int_equal(fstat(fd, &status), 0);
	struct code_region region = {
		0x1000, 0x2000, 0, status.st_dev, status.st_ino, .path = realpath("program", path)
	};

	assert_null(files_open_known(files, &region, root->mount_namespace));
	struct mapped_file *file =
		files_open(files, &(struct file_search){ .region = &region, .root = root });

	assert_ptr_equal(files_open_known(files, &region, root->mount_namespace), file);
	mapped_file_release(file);
	assert_null(files_open_known(files, &region, root->mount_namespace + 1));
	region.inode++;
	assert_null(files_open_known(files, &region, root->mount_namespace));
	region.inode--;
	assert_int_equal(write(fd, "new", 3), 3);
	assert_null(files_open_known(files, &region, root->mount_namespace));
	close(fd);
	mapped_file_release(file);
	root_release(root);
	files_destroy(files);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			a_file_is_known_again_only_in_its_namespace_and_while_it_is_unchanged),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
