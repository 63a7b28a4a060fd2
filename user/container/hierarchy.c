#include "container/hierarchy.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/scope.h"
#include "base/text.h"
#include "container/mounts.h"
#include "container/shortage.h"

#define KERNFS_HANDLE_TYPE 0xfe

bool hierarchy_parse_line(char *line, uint32_t *id, char **controllers, char **path)
{
	char *end;

	line[strcspn(line, "\n")] = '\0';
	*id = (uint32_t)strtoul(line, &end, 10);
	if (end == line || *end != ':')
		return false;
	*path = end + 1;
	*controllers = strsep(path, ":");
	return *path && **path == '/';
}

void hierarchies_open(struct hierarchies *all)
{
	AUTO_FCLOSE FILE *own = fopen("/proc/self/cgroup", "re");
	AUTO_FCLOSE FILE *mounts = own ? fopen("/proc/self/mountinfo", "re") : NULL;
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;

	*all = (struct hierarchies){ .shortage = mounts ? 0 : shortage_in(-errno) };
	while (own && getline(&line, &capacity, own) > 0) {
		struct hierarchy found = { .fd = -1 };
		char *path;

		if (hierarchy_parse_line(line, &found.id, &found.controllers, &path)) {
			found.controllers = mem_strdup(found.controllers);
			VEC_PUSH(all, found);
		}
	}
	while (mounts && getline(&line, &capacity, mounts) > 0)
		mounts_take_line(all, line);
}

int hierarchies_check(const struct hierarchies *all, struct error *err)
{
	return all->shortage ? error_set(err, all->shortage, "list the cgroup hierarchies") : 0;
}

void hierarchies_close(struct hierarchies *all)
{
	VEC_FOREACH(hierarchy, all) {
		close_fd(&hierarchy->fd);
		free(hierarchy->controllers);
		free(hierarchy->mount_point);
		free(hierarchy->mount_root);
	}
	VEC_FREE(all);
}

const struct hierarchy *hierarchies_by_id(const struct hierarchies *all, uint32_t id)
{
	VEC_FOREACH(hierarchy, all) {
		if (hierarchy->id == id)
			return hierarchy;
	}
	return NULL;
}

const struct hierarchy *hierarchies_by_controller(const struct hierarchies *all, const char *name)
{
	AUTO_FREE char *wanted = mem_printf(",%s,", name);

	VEC_FOREACH(hierarchy, all) {
		AUTO_FREE char *listed = mem_printf(",%s,", hierarchy->controllers);

		if (strstr(listed, wanted))
			return hierarchy;
	}
	return NULL;
}

// Moves `path` from under `from` to under `to`.
static char *rebase(const char *path, const char *from, const char *to)
{
	const char *rest = text_path_within(path, from);

	if (!rest)
		return NULL;
	if (!*rest || !strcmp(rest, "/"))
		return mem_strdup(to);
	return mem_printf("%s%s", strcmp(to, "/") ? to : "", rest);
}

char *hierarchy_folder(const struct hierarchy *hierarchy, const char *path)
{
	if (hierarchy->fd < 0 || strstr(path, "/../") || text_ends_with(path, "/.."))
		return NULL;
	return rebase(path, hierarchy->mount_root, hierarchy->mount_point);
}

char *hierarchy_path_of_folder(const struct hierarchy *hierarchy, const char *folder)
{
	return hierarchy->fd < 0 ? NULL
				 : rebase(folder, hierarchy->mount_point, hierarchy->mount_root);
}

uint64_t hierarchy_id_of_path(const struct hierarchy *hierarchy, const char *path)
{
	AUTO_FREE char *folder = hierarchy_folder(hierarchy, path);
	struct stat status;

	return folder && !stat(folder, &status) && S_ISDIR(status.st_mode) ? status.st_ino : 0;
}

static int path_by_handle(const struct hierarchy *hierarchy, uint64_t cgroup_id, char **out)
{
	AUTO_FREE struct file_handle *handle = mem_alloc(1, sizeof(*handle) + sizeof(cgroup_id));
	char folder[PATH_MAX] = "";
	char link[64];

	handle->handle_bytes = sizeof(cgroup_id);
	handle->handle_type = KERNFS_HANDLE_TYPE;
	memcpy(handle->f_handle, &cgroup_id, sizeof(cgroup_id));
	AUTO_CLOSE int fd = open_by_handle_at(hierarchy->fd, handle, O_PATH | O_CLOEXEC);

	if (fd < 0 && (errno == EPERM || errno == ENOSYS))
		return -EPERM;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (fd < 0 || readlink(link, folder, sizeof(folder) - 1) < 0)
		return shortage_in(-errno) ?: -ENOENT;
	*out = hierarchy_path_of_folder(hierarchy, folder);
	return *out ? 0 : -ENOENT;
}

static int path_by_process(const struct hierarchy *hierarchy, uint64_t cgroup_id, uint32_t pid,
			   char **out)
{
	AUTO_FREE char *list_path = mem_printf("/proc/%u/cgroup", pid);
	AUTO_FCLOSE FILE *list = fopen(list_path, "re");
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;

	if (!list)
		return shortage_in(-errno) ?: -ENOENT;
	while (getline(&line, &capacity, list) > 0) {
		char *controllers;
		char *path;
		uint32_t id;

		if (!hierarchy_parse_line(line, &id, &controllers, &path) || id != hierarchy->id)
			continue;
		AUTO_FREE char *folder = hierarchy_folder(hierarchy, path);

		// The process may have moved since. Outside the mount there is no telling.
		if (!folder || hierarchy_id_of_path(hierarchy, path) == cgroup_id) {
			*out = mem_strdup(path);
			return 0;
		}
	}
	return -ENOENT;
}

int hierarchy_path_of_id(const struct hierarchy *hierarchy, uint64_t cgroup_id, uint32_t pid,
			 char **path)
{
	int by_handle = hierarchy->fd < 0 ? -ENOENT : path_by_handle(hierarchy, cgroup_id, path);
	int ret = by_handle && pid ? path_by_process(hierarchy, cgroup_id, pid, path) : by_handle;

	return ret == -ENOENT ? by_handle : ret;
}

int hierarchy_walk(const struct hierarchy *hierarchy,
		   void (*visit)(void *context, const char *path, uint64_t cgroup_id),
		   void *context)
{
	AUTO_VEC VEC(char *) waiting = { 0 };
	int ret = 0;

	if (hierarchy->fd >= 0)
		VEC_PUSH(&waiting, mem_strdup(hierarchy->mount_root));
	while (waiting.count) {
		AUTO_FREE char *path = waiting.items[--waiting.count];
		AUTO_FREE char *folder = hierarchy_folder(hierarchy, path);
		AUTO_CLOSEDIR DIR *children = folder ? opendir(folder) : NULL;

		if (folder && !children)
			ret = ret ?: shortage_in(-errno);
		for (const struct dirent *child; children && (child = readdir(children));) {
			if (child->d_type != DT_DIR || !strcmp(child->d_name, ".") ||
			    !strcmp(child->d_name, ".."))
				continue;
			VEC_PUSH(&waiting,
				 mem_printf("%s/%s", strcmp(path, "/") ? path : "", child->d_name));
			visit(context, *VEC_LAST(&waiting), child->d_ino);
		}
	}
	return ret;
}
