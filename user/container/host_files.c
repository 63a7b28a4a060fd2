#include "container/host_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/numbers.h"
#include "base/safe_open.h"

#define LOCATE_TIMEOUT_NS (100 * NS_PER_MS)
#define MAX_JSON_BYTES (16 * MIB)

json_object *host_read_json(int root_fd, const char *path)
{
	AUTO_CLOSE int located = safe_locate(root_fd, path, LOCATE_TIMEOUT_NS);
	struct stat status;
	char link[64];

	if (located < 0 || fstat(located, &status) || !S_ISREG(status.st_mode) || !status.st_size ||
	    status.st_size > (off_t)MAX_JSON_BYTES)
		return NULL;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", located);
	AUTO_CLOSE int fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	return fd < 0 ? NULL : json_object_from_fd(fd);
}

DIR *host_open_folder(int root_fd, const char *path)
{
	AUTO_CLOSE int located = safe_locate(root_fd, path, LOCATE_TIMEOUT_NS);
	AUTO_CLOSE int fd =
		located < 0 ? -1 : openat(located, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);

	if (folder)
		take_fd(&fd);
	return folder;
}

uint64_t host_file_stamp(int root_fd, const char *path)
{
	AUTO_CLOSE int located = safe_locate(root_fd, path, LOCATE_TIMEOUT_NS);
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
