// The kernel is only ever asked for one name in a folder that is already open, and never to follow
// a link or "..". Both of those rewrite the path instead. So each step leads down from the root,
// whatever is renamed meanwhile.
#include "os/path_walk.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "base/memory.h"
#include "base/scope.h"

#define MAX_LINKS 40
// Each ".." starts again from the root, so a hostile path could take millions of steps.
#define MAX_STEPS 8192

struct walk {
	int root_fd;
	int fd;	    // where the walk is; negative at the root
	char *path; // the names that led to `fd`, none of them a link, and then those that are left
	size_t walked_bytes;
	int links;
};

static void walk_free(struct walk *walk)
{
	close_fd(&walk->fd);
	free(walk->path);
}

// Keeps that many bytes of the path, and goes on with `middle` and `rest`.
static void rewrite(struct walk *walk, size_t kept_bytes, const char *middle, const char *rest)
{
	char *path = mem_printf("%.*s/%s%s", (int)kept_bytes, walk->path, middle, rest);

	free(walk->path);
	walk->path = path;
}

static void return_to_root(struct walk *walk)
{
	close_fd(&walk->fd);
	walk->walked_bytes = 0;
}

static void go_up(struct walk *walk, const char *rest)
{
	size_t kept_bytes = walk->walked_bytes;

	while (kept_bytes && walk->path[--kept_bytes] != '/')
		continue;
	rewrite(walk, kept_bytes, "", rest);
	return_to_root(walk);
}

static int follow_link(struct walk *walk, int link_fd, const char *rest)
{
	struct statfs filesystem;
	char target[PATH_MAX + 1];

	if (fstatfs(link_fd, &filesystem))
		return -errno;
	if (filesystem.f_type == PROC_SUPER_MAGIC || ++walk->links > MAX_LINKS)
		return -ELOOP;
	ssize_t length = readlinkat(link_fd, "", target, sizeof(target) - 1);

	if (length <= 0)
		return length ? -errno : -ENOENT;
	target[length] = '\0';
	if (*target == '/')
		return_to_root(walk);
	rewrite(walk, walk->walked_bytes, target, rest);
	return 0;
}

static int current_fd(const struct walk *walk)
{
	return walk->fd < 0 ? walk->root_fd : walk->fd;
}

static int go_down(struct walk *walk, const char *name, const char *rest)
{
	const int flags = O_PATH | O_NOFOLLOW | O_CLOEXEC;
	// Only O_DIRECTORY makes an automounter mount a folder.
	AUTO_CLOSE int fd = openat(current_fd(walk), name, flags | (*rest ? O_DIRECTORY : 0));
	struct stat status;

	if (fd < 0 && errno == ENOTDIR)
		fd = openat(current_fd(walk), name, flags);
	if (fd < 0 || fstat(fd, &status))
		return -errno;
	if (S_ISLNK(status.st_mode))
		return follow_link(walk, fd, rest);
	if (*rest && !S_ISDIR(status.st_mode))
		return -ENOTDIR;
	close_fd(&walk->fd);
	walk->fd = take_fd(&fd);
	walk->walked_bytes = (size_t)(rest - walk->path);
	return 0;
}

int path_walk(int root_fd, const char *path)
{
	if (!*path || strlen(path) >= PATH_MAX)
		return *path ? -ENAMETOOLONG : -ENOENT;
	AUTO(walk_free) struct walk walk = { root_fd, -1, mem_strdup(path), 0, 0 };

	for (int steps = 0; steps < MAX_STEPS; steps++) {
		const char *next = walk.path + walk.walked_bytes;

		next += strspn(next, "/");
		const char *rest = next + strcspn(next, "/");
		AUTO_FREE char *name = mem_printf("%.*s", (int)(rest - next), next);
		int ret = 0;

		if (!*name) {
			ret = fcntl(current_fd(&walk), F_DUPFD_CLOEXEC, 0);
			return ret < 0 ? -errno : ret;
		}
		if (!strcmp(name, "."))
			rewrite(&walk, walk.walked_bytes, "", rest);
		else if (!strcmp(name, ".."))
			go_up(&walk, rest);
		else
			ret = go_down(&walk, name, rest);
		if (ret)
			return ret;
	}
	return -ELOOP;
}
