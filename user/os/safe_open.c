#include "os/safe_open.h"

#include <elf.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include "base/memory.h"
#include "base/scope.h"
#include "os/file_identity.h"
#include "os/path_walk.h"
#include "os/timed_call.h"

#ifndef RESOLVE_CACHED
#define RESOLVE_CACHED 0x20
#endif

#define ANY_CONTENTS UINT64_MAX

struct attempt {
	struct timed_call call;
	int (*open)(const struct attempt *attempt);
	int fd;
	char *path;
	uint64_t elf_start; // or ANY_CONTENTS
	int result;
};

static void attempt_run(struct timed_call *call)
{
	struct attempt *attempt = (struct attempt *)call;

	attempt->result = attempt->open(attempt);
}

static void attempt_destroy(struct timed_call *call)
{
	struct attempt *attempt = (struct attempt *)call;

	close_fd(&attempt->result);
	close_fd(&attempt->fd);
	free(attempt->path);
	free(attempt);
}

// A search may be stuck in a filesystem that is only mounted below its root, which says nothing of
// a file that has been found.
static struct stall blame_filesystem(const struct timed_call *call)
{
	const struct attempt *attempt = (const struct attempt *)call;
	struct file_status status = { 0 };

	file_status_read(attempt->fd, &status);
	return (struct stall){ .obstacle = status.identity.device ^ (uintptr_t)attempt->open,
			       .owner = status.identity.device };
}

// For the same reason, one stuck search says little of the next.
static const struct timed_call_kind attempts = { attempt_run, attempt_destroy, blame_filesystem,
						 .max_stuck = 16 };

static int open_within(int (*open_file)(const struct attempt *), int fd, const char *path,
		       uint64_t elf_start, uint64_t timeout_ns)
{
	int own_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	if (own_fd < 0)
		return -errno;
	struct attempt *attempt = NEW(struct attempt);

	*attempt = (struct attempt){ { &attempts },    open_file, own_fd,
				     mem_strdup(path), elf_start, -1 };
	int ret = timed_call_run(&attempt->call, timeout_ns);

	if (ret)
		return ret;
	ret = take_fd(&attempt->result);
	attempt_destroy(&attempt->call);
	return ret;
}

static int locate_with(int root_fd, const char *path, uint64_t resolve)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS | resolve,
	};
	int fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));

	return fd < 0 ? -errno : fd;
}

// A seccomp filter refuses openat2() with ENOSYS or EPERM. EAGAIN means that a name is not in the
// kernel's cache, or that something on the host was renamed or mounted during a "..".
static bool is_answer(int result)
{
	return result != -ENOSYS && result != -EPERM && result != -EAGAIN;
}

static int locate_blocking(const struct attempt *attempt)
{
	int fd = locate_with(attempt->fd, attempt->path, 0);

	return is_answer(fd) ? fd : path_walk(attempt->fd, attempt->path);
}

int safe_locate(int root_fd, const char *path, uint64_t timeout_ns)
{
	int fd = locate_with(root_fd, path, RESOLVE_CACHED);

	// EINVAL is a kernel that does not know the flag.
	if (is_answer(fd) && fd != -EINVAL)
		return fd;
	return open_within(locate_blocking, root_fd, path, ANY_CONTENTS, timeout_ns);
}

// These call their files regular, but reading one can block or change the host.
static bool is_kernel_interface(const struct statfs *filesystem)
{
	switch (filesystem->f_type) {
	case PROC_SUPER_MAGIC:
	case SYSFS_MAGIC:
	case DEBUGFS_MAGIC:
	case TRACEFS_MAGIC:
		return true;
	default:
		return false;
	}
}

static int open_blocking(const struct attempt *attempt)
{
	int fd = attempt->fd;
	struct statfs filesystem;
	char magic[SELFMAG];
	struct stat status;
	char path[64];

	if (fstat(fd, &status))
		return -errno;
	if (!S_ISREG(status.st_mode) ||
	    (!fstatfs(fd, &filesystem) && is_kernel_interface(&filesystem)))
		return -EINVAL;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	AUTO_CLOSE int opened = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

	if (opened < 0)
		return -errno;
	if (attempt->elf_start == ANY_CONTENTS)
		return take_fd(&opened);
	off_t start = (off_t)attempt->elf_start;
	ssize_t got = pread(opened, magic, sizeof(magic), start);

	if (got < 0 || (start && lseek(opened, start, SEEK_SET) < 0))
		return -errno;
	if (got != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0)
		return -ENOEXEC;
	return take_fd(&opened);
}

int safe_open_elf(int fd, uint64_t timeout_ns)
{
	return safe_open_elf_at(fd, 0, timeout_ns);
}

int safe_open_elf_at(int fd, uint64_t start, uint64_t timeout_ns)
{
	return open_within(open_blocking, fd, "", start, timeout_ns);
}

int safe_open_regular(int fd, uint64_t timeout_ns)
{
	return open_within(open_blocking, fd, "", ANY_CONTENTS, timeout_ns);
}
