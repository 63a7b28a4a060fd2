#include "base/safe_open.h"

#include <elf.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/file_identity.h"
#include "base/hash.h"
#include "base/memory.h"
#include "base/scope.h"
#include "base/thread.h"

#ifndef RESOLVE_CACHED
#define RESOLVE_CACHED 0x20
#endif

// A call that may block runs in a thread of its own, which is left behind if it takes too long.
// The caps keep a dead filesystem from using up the host's threads, or those of other filesystems.
#define MAX_ATTEMPTS_RUNNING 16
#define DEVICE_GROUPS 31
static atomic_int opens_running[DEVICE_GROUPS];
static atomic_int searches_running[DEVICE_GROUPS];

static size_t device_group(int fd)
{
	struct file_status status = { 0 };

	file_status_read(fd, &status);
	return hash_u64(status.identity.device) % DEVICE_GROUPS;
}

struct attempt {
	int (*open)(int fd, const char *path);
	int fd;
	char *path;
	int result;
	atomic_int owners;
	atomic_int *running;
};

static void attempt_release(struct attempt *attempt)
{
	if (atomic_fetch_sub(&attempt->owners, 1) > 1)
		return;
	close_fd(&attempt->result);
	close_fd(&attempt->fd);
	free(attempt->path);
	free(attempt);
}

static void *attempt_run(void *argument)
{
	struct attempt *attempt = argument;

	attempt->result = attempt->open(attempt->fd, attempt->path);
	atomic_fetch_sub(attempt->running, 1);
	attempt_release(attempt);
	return NULL;
}

static int open_within(int (*open_file)(int, const char *), int fd, const char *path,
		       uint64_t timeout_ns, atomic_int *running)
{
	struct timespec deadline = ns_timespec(clock_ns(CLOCK_REALTIME) + timeout_ns);
	pthread_t thread;

	if (*running >= MAX_ATTEMPTS_RUNNING)
		return -ETIMEDOUT;
	int own_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	if (own_fd < 0)
		return -errno;

	struct attempt *attempt = NEW(struct attempt);

	*attempt = (struct attempt){ open_file, own_fd, mem_strdup(path), -1, 2, running };
	atomic_fetch_add(running, 1);
	int ret = thread_start(&thread, attempt_run, attempt);

	if (ret) {
		atomic_fetch_sub(running, 1);
		attempt->owners = 1;
	} else if (pthread_timedjoin_np(thread, NULL, &deadline)) {
		pthread_detach(thread);
		ret = -ETIMEDOUT;
	} else {
		ret = take_fd(&attempt->result);
	}
	attempt_release(attempt);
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

static int locate_blocking(int root_fd, const char *path)
{
	int fd = -EAGAIN;

	// The kernel gives up on ".." when anything on the host is renamed or mounted meanwhile.
	for (int tries = 0; tries < 16 && fd == -EAGAIN; tries++)
		fd = locate_with(root_fd, path, 0);
	return fd;
}

int safe_locate(int root_fd, const char *path, uint64_t timeout_ns)
{
	int fd = locate_with(root_fd, path, RESOLVE_CACHED);

	// EINVAL is a kernel that does not know the flag.
	if (fd != -EAGAIN && fd != -EINVAL)
		return fd;
	return open_within(locate_blocking, root_fd, path, timeout_ns,
			   &searches_running[device_group(root_fd)]);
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

static int open_elf_blocking(int fd, const char *link)
{
	struct statfs filesystem;
	char magic[SELFMAG];
	struct stat status;
	char path[64];

	if (fstat(fd, &status))
		return -errno;
	if (!S_ISREG(status.st_mode) ||
	    (!fstatfs(fd, &filesystem) && is_kernel_interface(&filesystem)))
		return -EINVAL;

	snprintf(path, sizeof(path), "%s/%d", link, fd);
	AUTO_CLOSE int opened = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

	if (opened < 0)
		return -errno;
	ssize_t got = pread(opened, magic, sizeof(magic), 0);

	if (got < 0)
		return -errno;
	if (got != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0)
		return -ENOEXEC;
	return take_fd(&opened);
}

int safe_open_elf(int fd, uint64_t timeout_ns)
{
	return open_within(open_elf_blocking, fd, "/proc/self/fd", timeout_ns,
			   &opens_running[device_group(fd)]);
}
