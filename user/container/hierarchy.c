#include "container/hierarchy.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "base/text.h"

#define KERNFS_HANDLE_TYPE 0xfe

// The kernel writes a space, a tab, a newline and a backslash in octal.
static char *unescape(const char *text)
{
	char *plain = mem_strdup(text);
	char *out = plain;

	for (; *text; text++) {
		if (*text == '\\' && strspn(text + 1, "01234567") >= 3) {
			*out++ = (char)((text[1] & 7) << 6 | (text[2] & 7) << 3 | (text[3] & 7));
			text += 3;
		} else {
			*out++ = *text;
		}
	}
	*out = '\0';
	return plain;
}

static void close_hierarchy(struct hierarchy *hierarchy)
{
	close_fd(&hierarchy->fd);
	free(TAKE(hierarchy->mount_point));
	free(TAKE(hierarchy->mount_root));
}

// Of several mounts, the one that shows the most is kept.
static void consider_mount(struct hierarchy *hierarchy, const char *root, const char *mount_point)
{
	struct hierarchy found = { .mount_point = unescape(mount_point),
				   .mount_root = unescape(root) };

	found.fd = open(found.mount_point, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (found.fd >= 0 &&
	    (hierarchy->fd < 0 || strlen(found.mount_root) < strlen(hierarchy->mount_root))) {
		close_hierarchy(hierarchy);
		*hierarchy = found;
	} else {
		close_hierarchy(&found);
	}
}

static void read_mount(struct hierarchies *all, char *line)
{
	char *filesystem = strstr(line, " - ");
	const char *fields[5];

	if (!filesystem)
		return;
	filesystem[strcspn(filesystem, "\n")] = '\0';
	AUTO_FREE char *options = mem_printf(",%s,", strrchr(filesystem, ' ') + 1);
	bool is_v2 = text_starts_with(filesystem, " - cgroup2 ");
	bool is_cpu = text_starts_with(filesystem, " - cgroup ") && strstr(options, ",cpu,");

	for (size_t i = 0; i < ARRAY_LEN(fields); i++)
		fields[i] = strsep(&line, " ");
	if (fields[4] && (is_v2 || is_cpu))
		consider_mount(is_v2 ? &all->v2 : &all->v1, fields[3], fields[4]);
}

void hierarchies_open(struct hierarchies *all)
{
	AUTO_FCLOSE FILE *mounts = fopen("/proc/self/mountinfo", "re");
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;

	*all = (struct hierarchies){ .v2.fd = -1, .v1.fd = -1 };
	while (mounts && getline(&line, &capacity, mounts) > 0)
		read_mount(all, line);
}

void hierarchies_close(struct hierarchies *all)
{
	close_hierarchy(&all->v2);
	close_hierarchy(&all->v1);
}

char *hierarchy_path_of(const struct hierarchy *hierarchy, uint64_t cgroup_id)
{
	AUTO_FREE struct file_handle *handle = mem_alloc(1, sizeof(*handle) + sizeof(cgroup_id));
	char folder[PATH_MAX] = "";
	char link[64];

	handle->handle_bytes = sizeof(cgroup_id);
	handle->handle_type = KERNFS_HANDLE_TYPE;
	memcpy(handle->f_handle, &cgroup_id, sizeof(cgroup_id));
	AUTO_CLOSE int fd = open_by_handle_at(hierarchy->fd, handle, O_PATH | O_CLOEXEC);

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (fd < 0 || readlink(link, folder, sizeof(folder) - 1) < 0 ||
	    !text_starts_with(folder, hierarchy->mount_point))
		return NULL;
	const char *below = folder + strlen(hierarchy->mount_point);

	return mem_printf(
		"%s%s", *below && !strcmp(hierarchy->mount_root, "/") ? "" : hierarchy->mount_root,
		below);
}
