#include "proc/locate.h"

#include <limits.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file_identity.h"
#include "os/safe_open.h"
#include "proc/mapping_probe.h"
#include "proc/memory_map.h"
#include "proc/procfs.h"

#define DELETED_MARK " (deleted)"
// The loop that reads samples waits this long at most for a filesystem.
#define LOCATE_TIMEOUT_NS (100 * NS_PER_MS)

static char *without_deleted_mark(const char *marked)
{
	char *path = mem_strdup(marked);

	if (text_ends_with(path, DELETED_MARK))
		path[strlen(path) - strlen(DELETED_MARK)] = '\0';
	return path;
}

char *locate_plain_path(const struct code_region *region)
{
	return without_deleted_mark(region->path);
}

static bool read_path(int fd, char path[PATH_MAX])
{
	AUTO_FREE char *link = mem_printf("/proc/self/fd/%d", fd);

	return readlink(link, path, PATH_MAX - 1) > 0;
}

// An overlay copies a file up by way of a folder outside its layers. Until the kernel has dropped
// that name, Linux 6.7 to 6.17 may record the path as "/".
char *locate_found_path(int fd, const struct code_region *region, const struct root *root)
{
	char root_path[PATH_MAX] = "";
	char path[PATH_MAX] = "";
	AUTO_FREE char *plain = locate_plain_path(region);

	if (strcmp(plain, "/") != 0 || !root || !read_path(fd, path) ||
	    !read_path(root->fd, root_path))
		return TAKE(plain);
	return without_deleted_mark(text_path_within(path, root_path) ?: path);
}

// What a file must be, beyond having the region's inode number.
struct demands {
	bool same_device;
	uint64_t changed_by_ns; // since 1970; 0 for any time
};

// Overlays and btrfs give stat() a device of their own, and overlays may mark the inode's high
// bits. Returns 0, -ESTALE for another file, or the error that kept it from telling.
static int check_identity(int fd, const struct code_region *region, struct demands demands)
{
	struct recorded_inode recorded;
	struct file_status status;

	if (!file_status_read(fd, &status))
		return -errno;
	const struct file_identity *file = &status.identity;

	if (demands.changed_by_ns && file->changed_ns > demands.changed_by_ns)
		return -ESTALE;
	if (demands.same_device || major(file->device))
		return file->device == region->device && file->inode == region->inode ? 0 : -ESTALE;
	if ((uint32_t)file->inode == (uint32_t)region->inode)
		return 0;
	int ret = mapping_probe(fd, LOCATE_TIMEOUT_NS, &recorded);

	if (ret)
		return ret == -EINVAL || ret == -ENOEXEC ? -ESTALE : ret;
	return recorded.device == region->device && recorded.inode == region->inode ? 0 : -ESTALE;
}

static int keep_if_the_file(int fd, const struct code_region *region, struct demands demands)
{
	int ret = fd < 0 ? fd : check_identity(fd, region, demands);

	if (ret)
		close_fd(&fd);
	return ret ?: fd;
}

// The mapping may have been split or merged. This list names files as the region does, so what it
// leads to needs no further check.
static int locate_by_listing(uint32_t tid, const struct code_region *region)
{
	AUTO(region_list_free) struct region_list list = { 0 };

	memory_map_list(tid, QUICK_MEMORY_MAP, &list);
	VEC_FOREACH(listed, &list.regions) {
		if (listed->device == region->device && listed->inode == region->inode)
			return memory_map_locate(tid, listed->start, listed->end);
	}
	return -ENOENT;
}

// An inode's number is used again as soon as nothing holds it, but not with its old ctime.
static int locate_by_path(const struct file_search *search)
{
	AUTO_FREE char *path = locate_plain_path(search->region);
	struct demands demands = { .same_device = search->root_is_foreign };

	if (!search->root)
		return -ENOENT;
	if (search->mapped_ns)
		demands.changed_by_ns =
			clock_ns(CLOCK_REALTIME) - monotonic_ns() + search->mapped_ns + NS_PER_MS;
	return keep_if_the_file(safe_locate(search->root->fd, path, LOCATE_TIMEOUT_NS),
				search->region, demands);
}

int locate_mapped_file(const struct file_search *search)
{
	const struct code_region *region = search->region;
	int fd = -ESRCH;

	if (search->tid)
		fd = keep_if_the_file(memory_map_locate(search->tid, region->start, region->end),
				      region, (struct demands){ 0 });
	// It may well have been unmapped, and should then not be held open.
	if (fd >= 0 || (search->is_cursory && search->tid && fd != -EPERM && fd != -EACCES))
		return fd;
	int by_path = locate_by_path(search);

	if (by_path >= 0 || !search->tid)
		return by_path;
	if (fd == -ENOENT || fd == -ESTALE)
		fd = locate_by_listing(search->tid, region);
	// That the path leads nowhere is not the cause if the mapping could not be looked at.
	if (fd < 0 && fd != -ENOENT && fd != -ESRCH && !error_is_shortage(by_path))
		by_path = fd;
	// Without the right to read map_files, the main program can still be had.
	if (fd < 0)
		fd = keep_if_the_file(procfs_locate(search->tid, "exe"), region,
				      (struct demands){ 0 });
	return fd >= 0 ? fd : by_path;
}
