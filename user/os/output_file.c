// Root often writes into folders that others can change. So the folder is opened once and all
// else is relative to it, the file handed to the sudo user is always one that was just created,
// and root follows no stranger's link to the file and feeds no stranger's pipe in a shared folder.
#include "os/output_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "os/file_identity.h"

#define MAX_LINKS 40
#define NO_ID UINT32_MAX

struct output_file {
	char *shown;   // its name in messages
	int stream_fd; // if it is written in place; otherwise it is `name` in `dir_fd`
	int dir_fd;
	char *name;
	struct stat dir_status;
	bool exists;
	struct stat status; // when the file was checked, if it exists
};

struct temporary {
	int dir_fd;
	int fd;
	char name[40]; // empty when there is nothing to remove
};

static uint32_t parse_id(const char *text)
{
	if (!text || !*text || text[strspn(text, "0123456789")] || strlen(text) > 10)
		return NO_ID;
	unsigned long long id = strtoull(text, NULL, 10);

	return id < NO_ID ? (uint32_t)id : NO_ID;
}

static uint32_t sudo_id(const char *variable)
{
	return geteuid() == 0 ? parse_id(getenv(variable)) : NO_ID;
}

static bool is_strangers(const struct stat *status)
{
	return status->st_uid != 0 && status->st_uid != geteuid() &&
	       status->st_uid != sudo_id("SUDO_UID");
}

static bool same_inode(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static int refuse(struct error *err, int code, const char *cause, const char *remedy)
{
	error_say(err, code, "%s", cause);
	return error_remedy(err, code, "%s", remedy);
}

static const char *remedy_for(int code)
{
	switch (-code) {
	case ENOENT:
		return "Create the folder, or name another path.";
	case ENOSPC:
	case EDQUOT:
		return "Free some space, or write to another filesystem.";
	case EISDIR:
		return "Name a file inside that folder.";
	case EFBIG:
		return "Raise the limit on the size of files (ulimit -f).";
	case EPIPE:
		return "Its reader left early. Write to a file instead.";
	default:
		return "Name a path that can be written.";
	}
}

// Callers take -EINVAL for bad usage, which a failed system call is not.
static int fail(struct error *err, int code)
{
	return refuse(err, code == -EINVAL ? -EIO : code, strerror(-code), remedy_for(code));
}

static int write_all(int fd, const uint8_t *bytes, size_t size)
{
	while (size) {
		ssize_t done = write(fd, bytes, size);

		if (done > 0) {
			bytes += done;
			size -= (size_t)done;
		} else if (!done) {
			return -ENOSPC;
		} else if (errno == EAGAIN) {
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		} else if (errno != EINTR) {
			return -errno;
		}
	}
	return 0;
}

// A closed pipe and the limit on file size come as errors, not as the signals that would kill.
static int write_quietly(int fd, const void *bytes, size_t size)
{
	sigset_t fatal;
	sigset_t before;

	sigemptyset(&fatal);
	sigaddset(&fatal, SIGPIPE);
	sigaddset(&fatal, SIGXFSZ);
	pthread_sigmask(SIG_BLOCK, &fatal, &before);
	int ret = write_all(fd, bytes, size);

	if (ret == -EPIPE || ret == -EFBIG)
		sigtimedwait(&fatal, NULL, &(struct timespec){ 0 });
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return ret;
}

static void temporary_remove(struct temporary *temporary)
{
	close_fd(&temporary->fd);
	if (temporary->name[0])
		unlinkat(temporary->dir_fd, temporary->name, 0);
}

static int temporary_create(struct temporary *temporary, mode_t mode)
{
	for (int tries = 0; tries < 100; tries++) {
		snprintf(temporary->name, sizeof(temporary->name), ".sonde-%016" PRIx64 ".tmp",
			 hash_u64(monotonic_ns() ^ (uint64_t)getpid() << 40));
		temporary->fd = openat(temporary->dir_fd, temporary->name,
				       O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
		if (temporary->fd >= 0)
			return 0;
		if (errno != EEXIST)
			break;
	}
	temporary->name[0] = '\0';
	return -errno;
}

static int use_descriptor(struct output_file *file, int fd, struct error *err)
{
	int flags = fcntl(fd, F_GETFL);

	if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY)
		return refuse(err, -EBADF, "it is not open for writing", "Name a file instead.");
	file->stream_fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	if (file->stream_fd < 0 || fstat(file->stream_fd, &file->status))
		return fail(err, -errno);
	file->exists = true;
	return 0;
}

// /dev/stdout and its like lead to an open file, which may have no name or a position to keep.
static int use_proc_link(struct output_file *file, struct error *err)
{
	struct stat own;

	if (!stat("/proc/self/fd", &own) && same_inode(&own, &file->dir_status))
		return use_descriptor(file, (int)parse_id(file->name), err);

	AUTO_CLOSE int fd =
		openat(file->dir_fd, file->name, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);

	return fd < 0 ? fail(err, -errno) : use_descriptor(file, fd, err);
}

static int use_device(struct output_file *file, struct error *err)
{
	int flags = O_WRONLY | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC;
	bool is_pipe = S_ISFIFO(file->status.st_mode);
	struct stat opened;

	if (is_pipe && (file->dir_status.st_mode & S_ISVTX) && is_strangers(&file->status))
		return refuse(err, -EPERM, "it is another user's pipe in a shared folder",
			      "Remove it, or name another path.");

	AUTO_CLOSE int fd = openat(file->dir_fd, file->name, flags | O_NONBLOCK);

	if (fd < 0 && errno == ENXIO && is_pipe) {
		log_warning("waiting for a program to read the pipe %s", file->shown);
		fd = openat(file->dir_fd, file->name, flags);
	}
	if (fd < 0 || fstat(fd, &opened))
		return fail(err, -errno);
	if (!same_inode(&opened, &file->status))
		return refuse(err, -ESTALE, "it was replaced while being opened", "Try again.");
	return use_descriptor(file, fd, err);
}

static bool is_mount_point(const struct output_file *file, int entry)
{
	struct file_status folder;
	struct file_status own;

	return file_status_read(file->dir_fd, &folder) && file_status_read(entry, &own) &&
	       own.mount_id != folder.mount_id;
}

// Looks for each reason for which the rename would fail after the work is done.
static int check_replaceable(const struct output_file *file, int entry, struct error *err)
{
	AUTO(temporary_remove) struct temporary trial = { .dir_fd = file->dir_fd, .fd = -1 };
	uid_t user = geteuid();

	if (file->exists) {
		if (faccessat(file->dir_fd, file->name, W_OK, 0))
			return fail(err, -errno);
		if ((file->dir_status.st_mode & S_ISVTX) && user != 0 &&
		    user != file->status.st_uid && user != file->dir_status.st_uid)
			return fail(err, -EPERM);
		if (is_mount_point(file, entry))
			return refuse(err, -EBUSY, "it is a mount point, which cannot be replaced",
				      "Mount its folder instead, or redirect `-o -` into it.");
	}
	int ret = temporary_create(&trial, 0600);

	if (!ret)
		ret = write_quietly(trial.fd, "", 1);
	return ret ? fail(err, ret) : 0;
}

// Moves `file` to `path`, taken from its present folder. `entry` is the file, or the link itself.
static int enter(struct output_file *file, const char *path, int *entry)
{
	const char *name = text_basename(path);
	AUTO_FREE char *folder = mem_printf("%.*s.", (int)(name - path), path);
	int dir_fd = openat(file->dir_fd, folder, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (dir_fd < 0)
		return -errno;
	close_fd(&file->dir_fd);
	file->dir_fd = dir_fd;
	free(file->name);
	file->name = mem_strdup(*name ? name : ".");
	if (fstat(dir_fd, &file->dir_status))
		return -errno;

	*entry = openat(dir_fd, file->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	file->exists = *entry >= 0;
	if (!file->exists)
		return errno == ENOENT ? 0 : -errno;
	return fstat(*entry, &file->status) ? -errno : 0;
}

static bool is_in_proc(const struct output_file *file)
{
	struct statfs filesystem;

	return !fstatfs(file->dir_fd, &filesystem) && filesystem.f_type == PROC_SUPER_MAGIC;
}

static int use_path(struct output_file *file, const char *path, struct error *err)
{
	char target[PATH_MAX + 1];

	for (int links = 0; links <= MAX_LINKS; links++) {
		AUTO_CLOSE int entry = -1;
		int ret = enter(file, path, &entry);

		if (ret)
			return fail(err, ret);
		if (!file->exists || S_ISREG(file->status.st_mode))
			return check_replaceable(file, entry, err);
		if (!S_ISLNK(file->status.st_mode))
			return use_device(file, err);
		if (is_in_proc(file))
			return use_proc_link(file, err);
		if (geteuid() == 0 && is_strangers(&file->status))
			return refuse(err, -EPERM, "it is another user's symbolic link",
				      "Remove the link, or name the file that it leads to.");

		ssize_t length = readlinkat(entry, "", target, sizeof(target) - 1);

		if (length < 0)
			return fail(err, -errno);
		target[length] = '\0';
		path = target;
	}
	return fail(err, -ELOOP);
}

int output_file_create(const char *path, struct output_file **out, struct error *err)
{
	if (!*path)
		return error_say(err, -EINVAL, "the name of an output file is empty");

	AUTO_DESTROY(output_file) struct output_file *file = NEW(struct output_file);
	bool is_stdout = !strcmp(path, "-");

	file->shown = mem_strdup(is_stdout ? "standard output" : path);
	file->stream_fd = -1;
	file->dir_fd = AT_FDCWD;
	int ret = is_stdout ? use_descriptor(file, STDOUT_FILENO, err) : use_path(file, path, err);

	if (ret)
		return error_wrap(err, ret, "cannot write %s", file->shown);
	*out = TAKE(file);
	return 0;
}

static void hand_to_sudo_user(const struct output_file *file, int fd)
{
	uint32_t user = sudo_id("SUDO_UID");

	// Some filesystems have no owners, and the data matters more.
	if (user != NO_ID && fchown(fd, user, sudo_id("SUDO_GID")))
		log_warning("cannot hand %s to user %" PRIu32 ": %s", file->shown, user,
			    strerror(errno));
}

static int replace(const struct output_file *file, const void *bytes, size_t size)
{
	AUTO(temporary_remove) struct temporary next = { .dir_fd = file->dir_fd, .fd = -1 };
	bool keeps_mode = file->exists && !is_strangers(&file->status);
	mode_t mode = keeps_mode ? file->status.st_mode & 0666 : 0666;
	int ret = temporary_create(&next, mode);

	if (!ret)
		ret = write_quietly(next.fd, bytes, size);
	if (ret)
		return ret;
	if (keeps_mode)
		fchmod(next.fd, mode); // undoes the umask; a failure leaves it only stricter
	hand_to_sudo_user(file, next.fd);
	if ((fsync(next.fd) && errno != EINVAL) || close(take_fd(&next.fd)) ||
	    renameat(file->dir_fd, next.name, file->dir_fd, file->name))
		return -errno;
	next.name[0] = '\0';
	return 0;
}

// An interrupt waits until the temporary file has its name or is gone.
static int replace_undisturbed(const struct output_file *file, const void *bytes, size_t size)
{
	sigset_t all;
	sigset_t before;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	int ret = replace(file, bytes, size);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return ret;
}

int output_file_write(struct output_file *file, const void *bytes, size_t size, struct error *err)
{
	int ret = output_file_is_stream(file) ? write_quietly(file->stream_fd, bytes, size)
					      : replace_undisturbed(file, bytes, size);

	return ret ? error_wrap(err, fail(err, ret), "cannot write %s", file->shown) : 0;
}

void output_file_destroy(struct output_file *file)
{
	if (!file)
		return;
	close_fd(&file->stream_fd);
	close_fd(&file->dir_fd);
	free(file->name);
	free(file->shown);
	free(file);
}

bool output_file_is_stream(const struct output_file *file)
{
	return file->stream_fd >= 0;
}

bool output_file_is_terminal(const struct output_file *file)
{
	return output_file_is_stream(file) && isatty(file->stream_fd);
}

bool output_file_is_stdout(const struct output_file *file)
{
	struct stat status;

	return output_file_is_stream(file) && !fstat(STDOUT_FILENO, &status) &&
	       same_inode(&status, &file->status);
}

bool output_file_same(const struct output_file *a, const struct output_file *b)
{
	if (a->exists || b->exists)
		return a->exists && b->exists && same_inode(&a->status, &b->status);
	return same_inode(&a->dir_status, &b->dir_status) && !strcmp(a->name, b->name);
}
