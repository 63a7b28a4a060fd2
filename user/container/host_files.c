#include "container/host_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/numbers.h"
#include "container/shortage.h"
#include "os/safe_open.h"

#define LOCATE_TIMEOUT_NS (100 * NS_PER_MS)
#define MAX_JSON_BYTES (16 * MIB)

// Takes what a system call returned, and gives a descriptor or -errno.
static int note_shortage(struct host_root *root, int fd)
{
	fd = fd < 0 ? -errno : fd;
	root->shortage = root->shortage ?: shortage_in(fd);
	return fd;
}

static int locate(struct host_root *root, const char *path)
{
	if (root->fd < 0)
		root->fd = note_shortage(root, open(root->path, O_PATH | O_DIRECTORY | O_CLOEXEC));
	int fd = root->fd < 0 ? root->fd : safe_locate(root->fd, path, LOCATE_TIMEOUT_NS);

	root->shortage = root->shortage ?: shortage_in(fd);
	return fd;
}

json_object *host_read_json(struct host_root *root, const char *path)
{
	AUTO_CLOSE int located = locate(root, path);
	struct stat status;
	char link[64];

	if (located < 0 || fstat(located, &status) || !S_ISREG(status.st_mode) || !status.st_size ||
	    status.st_size > (off_t)MAX_JSON_BYTES)
		return NULL;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", located);
	AUTO_CLOSE int fd = note_shortage(root, open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK));

	return fd < 0 ? NULL : json_object_from_fd(fd);
}

DIR *host_open_folder(struct host_root *root, const char *path)
{
	AUTO_CLOSE int located = locate(root, path);

	if (located < 0)
		return NULL;
	AUTO_CLOSE int fd =
		note_shortage(root, openat(located, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);

	if (folder)
		take_fd(&fd);
	else if (fd >= 0)
		note_shortage(root, -1);
	return folder;
}

uint64_t host_file_stamp(struct host_root *root, const char *path)
{
	AUTO_CLOSE int located = locate(root, path);
	struct stat status;

	if (located < 0 || fstat(located, &status))
		return 0;
	const uint64_t parts[] = { status.st_ino, (uint64_t)status.st_size,
				   timespec_ns(status.st_ctim) };

	return hash_bytes(parts, sizeof(parts)) | 1;
}

json_object *json_member(json_object *object, const char *key)
{
	json_object *member = NULL;

	json_object_object_get_ex(object, key, &member);
	return member;
}

const char *json_text(json_object *object, const char *key)
{
	json_object *member = json_member(object, key);

	return json_object_is_type(member, json_type_string) && json_object_get_string_len(member)
		       ? json_object_get_string(member)
		       : NULL;
}
