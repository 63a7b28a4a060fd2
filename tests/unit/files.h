// Files for unit tests.
#pragma once

#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/scope.h"
#include "tests/unit/check.h"

static inline void put_file(const char *path, const void *bytes, size_t size)
{
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0666);

	assert_int_equal(write(fd, bytes, size), size);
}

static inline void put_text(const char *path, const char *text)
{
	put_file(path, text, strlen(text));
}

// All that is left to read, as a string that the caller frees.
static inline char *drain(int fd)
{
	struct buffer text = { 0 };
	char part[4096];

	assert_true(fd >= 0);
	for (ssize_t got; (got = read(fd, part, sizeof(part))) > 0;)
		buffer_put(&text, part, (size_t)got);
	buffer_put_string(&text, "");
	return (char *)text.items;
}

static inline char *file_text(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY);

	return drain(fd);
}

static inline size_t count_files(const char *folder)
{
	AUTO_CLOSEDIR DIR *dir = opendir(folder);
	size_t count = 0;

	while (dir && readdir(dir))
		count++;
	return count - 2;
}

// Sends a descriptor, such as standard error, to a file until `restore` is called.
static inline int divert(int fd, const char *path)
{
	AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY, 0666);
	int saved = dup(fd);

	fflush(NULL);
	assert_int_equal(dup2(file, fd), fd);
	return saved;
}

static inline void restore(int fd, int saved)
{
	fflush(NULL);
	dup2(saved, fd);
	close(saved);
}

// Opens a pseudo-terminal; ptsname() of the result is its path.
static inline int open_terminal(void)
{
	int master = posix_openpt(O_RDWR | O_NOCTTY);

	assert_true(master >= 0 && !grantpt(master) && !unlockpt(master));
	return master;
}

static inline int enter_new_folder(void **state)
{
	char name[] = "case-XXXXXX";

	if (!mkdtemp(name) || chdir(name))
		return -1;
	*state = getcwd(NULL, 0);
	return 0;
}

static inline int remove_entry(const char *path, __attribute__((unused)) const struct stat *status,
			       __attribute__((unused)) int type,
			       __attribute__((unused)) struct FTW *position)
{
	return remove(path);
}

static inline int leave_folder(void **state)
{
	AUTO_FREE char *path = *state;

	return chdir("..") || nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

// Like cmocka_unit_test, in an empty folder that is removed afterwards.
#define folder_test(name) cmocka_unit_test_setup_teardown(name, enter_new_folder, leave_folder)
