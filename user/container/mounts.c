#include "container/mounts.h"

#include <fcntl.h>

#include "base/numbers.h"
#include "base/scope.h"
#include "base/text.h"
#include "container/shortage.h"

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

// A mount that lies above the cgroup namespace has a root such as "/../..", and names nothing
// that /proc/PID/cgroup could be matched with.
static bool shows_more(const char *root, const struct hierarchy *hierarchy)
{
	return !text_starts_with(root, "/..") &&
	       (hierarchy->fd < 0 || strlen(root) < strlen(hierarchy->mount_root));
}

static int consider(struct hierarchy *hierarchy, const char *root_field, const char *point_field)
{
	AUTO_FREE char *root = unescape(root_field);
	AUTO_FREE char *point = unescape(point_field);

	if (!shows_more(root, hierarchy))
		return 0;
	int fd = open(point, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return shortage_in(-errno);
	close_fd(&hierarchy->fd);
	free(hierarchy->mount_root);
	free(hierarchy->mount_point);
	hierarchy->fd = fd;
	hierarchy->mount_root = TAKE(root);
	hierarchy->mount_point = TAKE(point);
	return 0;
}

void mounts_take_line(struct hierarchies *all, char *line)
{
	char *filesystem = strstr(line, " - ");
	const char *fields[5];

	if (!filesystem)
		return;
	filesystem[strcspn(filesystem, "\n")] = '\0';
	AUTO_FREE char *options = mem_printf(",%s,", strrchr(filesystem, ' ') + 1);
	bool is_v2 = text_starts_with(filesystem, " - cgroup2 ");
	bool is_v1 = text_starts_with(filesystem, " - cgroup ");

	for (size_t i = 0; i < ARRAY_LEN(fields); i++)
		fields[i] = strsep(&line, " ");
	VEC_FOREACH(hierarchy, all) {
		AUTO_FREE char *wanted =
			mem_printf(",%.*s,", (int)strcspn(hierarchy->controllers, ","),
				   hierarchy->controllers);

		if (fields[4] && (hierarchy->id ? is_v1 && strstr(options, wanted) : is_v2))
			all->shortage = consider(hierarchy, fields[3], fields[4]) ?: all->shortage;
	}
}
