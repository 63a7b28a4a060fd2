#include "worker/file_access.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/scope.h"
#include "base/text.h"
#include "os/safe_open.h"
#include "worker/channel.h"

#ifndef AT_STATX_DONT_SYNC
#define AT_STATX_DONT_SYNC 0x4000
#endif

#define DEFAULT_DEBUG_DIR "/usr/lib/debug"
#define AVOID_FOLDER_NS (300 * NS_PER_SEC)

// Only such a path can be tried inside a target's root too, where its links may lead anywhere.
static char *from_root(const char *path)
{
	AUTO_FREE char *here = path[0] == '/' ? NULL : getcwd(NULL, 0);

	return here ? mem_printf("%s/%s", here, path) : mem_strdup(path);
}

void file_access_init(struct file_access *access, const char *const *debug_dirs, size_t count)
{
	for (size_t i = 0; i < count; i++)
		VEC_PUSH(&access->debug_dirs, { .path = from_root(debug_dirs[i]) });
	VEC_PUSH(&access->debug_dirs, { .path = from_root(DEFAULT_DEBUG_DIR) });
}

void file_access_free(struct file_access *access)
{
	VEC_FOREACH(dir, &access->debug_dirs)
		free(dir->path);
	VEC_FREE(&access->debug_dirs);
}

static int open_in(int root_fd, const char *path)
{
	if (root_fd < 0)
		return -ENOENT;
	AUTO_CLOSE int located = safe_locate(root_fd, path, OPEN_TIMEOUT_NS);

	return located < 0 ? located : safe_open_elf(located, OPEN_TIMEOUT_NS);
}

static int open_binary(int fd)
{
	off_t start = lseek(fd, 0, SEEK_CUR);

	return safe_open_elf_at(fd, start < 0 ? 0 : (uint64_t)start, OPEN_TIMEOUT_NS);
}

static int open_in_folder(const struct debug_dir *searched, const struct binary *binary,
			  uint32_t folder, const char *path)
{
	if (folder == FOLDER_BINARY)
		return binary->fd < 0 ? -ENOENT : open_binary(binary->fd);
	if (folder == FOLDER_TARGET_ROOT)
		return open_in(binary->root_fd, path);
	if (!searched)
		return -EINVAL;

	AUTO_CLOSE int dir = open(searched->path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return open_in(dir, path);
}

static bool is_host_root(int root_fd)
{
	struct stat own;
	struct stat other;

	return !stat("/", &own) &&
	       !fstatat(root_fd, "", &other, AT_EMPTY_PATH | AT_STATX_DONT_SYNC) &&
	       own.st_dev == other.st_dev && own.st_ino == other.st_ino;
}

// The host's debug folder that the path is in, or NULL.
static struct debug_dir *debug_dir_of(const struct file_access *access, const struct binary *binary,
				      uint32_t folder, const char *path)
{
	VEC_FOREACH(dir, &access->debug_dirs) {
		if (folder == FOLDER_HOST_DEBUG + (size_t)(dir - access->debug_dirs.items) ||
		    (folder == FOLDER_TARGET_ROOT && text_path_within(path, dir->path) &&
		     is_host_root(binary->root_fd)))
			return dir;
	}
	return NULL;
}

// A debug folder is searched for every file, so it must not make each of them wait.
int file_access_open(struct file_access *access, const struct binary *binary, uint32_t folder,
		     const char *path)
{
	struct debug_dir *searched = debug_dir_of(access, binary, folder, path);

	if (searched && monotonic_ns() < searched->avoided_until_ns)
		return -ETIMEDOUT;
	int fd = open_in_folder(searched, binary, folder, path);

	if (searched && fd == -ETIMEDOUT)
		searched->avoided_until_ns = monotonic_ns() + AVOID_FOLDER_NS;
	return fd;
}
