#include "worker/worker.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/safe_open.h"
#include "base/scope.h"
#include "base/small_file.h"
#include "base/text.h"
#include "worker/channel.h"

#ifndef AT_STATX_DONT_SYNC
#define AT_STATX_DONT_SYNC 0x4000
#endif

#define DEFAULT_DEBUG_DIR "/usr/lib/debug"
#define OPEN_TIMEOUT_NS (3 * NS_PER_SEC)
#define REAP_TIMEOUT_NS (200 * NS_PER_MS)
// How long a process may do nothing at all, and how long a folder that did not answer is avoided.
#define STALL_NS (4 * NS_PER_SEC)
#define AVOID_FOLDER_NS (300 * NS_PER_SEC)
// Room for a path or a failure's text, however small the reply may be.
#define MIN_MESSAGE_LIMIT (16 * KIB)

struct worker {
	const char *role;
	size_t memory_limit;
	VEC(char *) debug_dirs;
	uint64_t *avoided_until_ns; // for each of them
	int socket;
	VEC(pid_t) stuck; // killed, and not yet gone

	pthread_mutex_t lock;	   // held to change these two, and by other threads to read them
	pid_t pid;		   // 0 while there is no process
	struct worker_usage ended; // by processes that are gone
};

int worker_check_debug_dir(const char *path, struct error *err)
{
	AUTO_CLOSE int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return error_say(err, -EINVAL, "--debug-dir %s: %s", path, strerror(errno));
	return 0;
}

// Only such a path can be tried inside a target's root too, where its links may lead anywhere.
static char *from_root(const char *path)
{
	AUTO_FREE char *here = path[0] == '/' ? NULL : getcwd(NULL, 0);

	return here ? mem_printf("%s/%s", here, path) : mem_strdup(path);
}

struct worker *worker_create(const struct worker_options *options)
{
	struct worker *worker = NEW(struct worker);

	worker->role = options->role;
	worker->memory_limit = options->memory_limit;
	worker->socket = -1;
	pthread_mutex_init(&worker->lock, NULL);
	for (size_t i = 0; i < options->debug_dir_count; i++)
		VEC_PUSH(&worker->debug_dirs, from_root(options->debug_dirs[i]));
	VEC_PUSH(&worker->debug_dirs, from_root(DEFAULT_DEBUG_DIR));
	worker->avoided_until_ns = mem_alloc(worker->debug_dirs.count, sizeof(uint64_t));
	return worker;
}

// Runs this program again, so that the worker holds none of the parent's memory.
static int spawn(const struct worker *worker, int socket, pid_t *pid)
{
	AUTO_FREE char *limit = mem_printf("%zu", worker->memory_limit);
	const char *fixed[] = { "sonde", WORKER_ARGUMENT, worker->role, limit };
	AUTO_VEC VEC(const char *) argv = { 0 };
	char *no_environment[] = { NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t no_signals;

	VEC_APPEND(&argv, fixed, ARRAY_LEN(fixed));
	VEC_APPEND(&argv, worker->debug_dirs.items, worker->debug_dirs.count);
	VEC_PUSH(&argv, NULL);

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, socket, WORKER_SOCKET_FD);
	for (int fd = 0; fd < WORKER_SOCKET_FD; fd++) {
		if (fd != STDERR_FILENO || !log_is_verbose())
			posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
	}
	// Its own session keeps Ctrl-C away from it.
	sigemptyset(&no_signals);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &no_signals);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);

	int ret = -posix_spawn(pid, "/proc/self/exe", &actions, &attributes,
			       (char *const *)argv.items, no_environment);

	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return ret;
}

static int start(struct worker *worker, struct error *err)
{
	int sockets[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets))
		return error_set(err, -errno, "create a socket for the %s worker", worker->role);
	int ret = spawn(worker, sockets[1], &pid);

	close(sockets[1]);
	if (ret) {
		close(sockets[0]);
		return error_set(err, ret, "start the %s worker", worker->role);
	}
	worker->socket = sockets[0];
	pthread_mutex_lock(&worker->lock);
	worker->pid = pid;
	pthread_mutex_unlock(&worker->lock);
	return 0;
}

static struct worker_usage usage_so_far(const struct worker *worker)
{
	struct worker_usage usage = worker->ended;
	clockid_t clock;

	if (worker->pid && !clock_getcpuclockid(worker->pid, &clock)) {
		uint64_t peak_bytes = small_file_peak_rss_bytes(worker->pid);

		usage.cpu_ns += clock_ns(clock);
		usage.peak_rss_bytes = MAX(usage.peak_rss_bytes, peak_bytes);
		usage.rss_bytes = small_file_rss_bytes(worker->pid);
	}
	return usage;
}

struct worker_usage worker_usage(struct worker *worker)
{
	pthread_mutex_lock(&worker->lock);
	struct worker_usage usage = usage_so_far(worker);

	pthread_mutex_unlock(&worker->lock);
	return usage;
}

bool worker_is_running(const struct worker *worker)
{
	return worker->pid != 0;
}

// Leaves it to be reaped, so that its clock can still be read.
static bool has_ended(pid_t pid)
{
	siginfo_t info = { 0 };

	return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) || info.si_pid;
}

static void reap_stuck(struct worker *worker)
{
	for (size_t i = worker->stuck.count; i--;) {
		if (waitpid(worker->stuck.items[i], NULL, WNOHANG))
			worker->stuck.items[i] = worker->stuck.items[--worker->stuck.count];
	}
}

// Returns the wait status. A process stuck in a dead filesystem is left for a later call.
static int stop(struct worker *worker)
{
	uint64_t deadline_ns = monotonic_ns() + REAP_TIMEOUT_NS;
	uint64_t peak_bytes = worker_usage(worker).peak_rss_bytes;
	pid_t pid = worker->pid;
	int status = 0;

	reap_stuck(worker);
	if (!pid)
		return 0;
	kill(pid, SIGKILL);
	close_fd(&worker->socket);
	while (!has_ended(pid) && monotonic_ns() < deadline_ns)
		usleep(500);
	pthread_mutex_lock(&worker->lock);
	worker->ended = (struct worker_usage){ usage_so_far(worker).cpu_ns, peak_bytes, 0 };
	worker->pid = 0;
	pthread_mutex_unlock(&worker->lock);
	if (!waitpid(pid, &status, WNOHANG))
		VEC_PUSH(&worker->stuck, pid);
	return status;
}

void worker_destroy(struct worker *worker)
{
	if (!worker)
		return;
	stop(worker);
	VEC_FOREACH(dir, &worker->debug_dirs)
		free(*dir);
	VEC_FREE(&worker->debug_dirs);
	VEC_FREE(&worker->stuck);
	free(worker->avoided_until_ns);
	free(worker);
}

static int open_in(int root_fd, const char *path)
{
	if (root_fd < 0)
		return -ENOENT;
	AUTO_CLOSE int located = safe_locate(root_fd, path, OPEN_TIMEOUT_NS);

	return located < 0 ? located : safe_open_elf(located, OPEN_TIMEOUT_NS);
}

// Whatever it asks for, a worker gets only ELF files, from the target's root or a debug folder.
static int open_for_worker(const struct worker *worker, const struct binary *binary,
			   uint32_t folder, const char *path)
{
	if (folder == FOLDER_BINARY)
		return binary->fd < 0 ? -ENOENT : safe_open_elf(binary->fd, OPEN_TIMEOUT_NS);
	if (folder == FOLDER_TARGET_ROOT)
		return open_in(binary->root_fd, path);
	if (folder - FOLDER_HOST_DEBUG >= worker->debug_dirs.count)
		return -EINVAL;

	AUTO_CLOSE int dir = open(worker->debug_dirs.items[folder - FOLDER_HOST_DEBUG],
				  O_PATH | O_DIRECTORY | O_CLOEXEC);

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

// A debug folder is searched for every file, so it must not make each of them wait.
static int open_unless_avoided(const struct worker *worker, const struct binary *binary,
			       uint32_t folder, const char *path)
{
	uint64_t *avoided_until_ns = NULL;

	for (size_t i = 0; i < worker->debug_dirs.count; i++) {
		if (folder == FOLDER_HOST_DEBUG + i ||
		    (folder == FOLDER_TARGET_ROOT &&
		     text_path_within(path, worker->debug_dirs.items[i]) &&
		     is_host_root(binary->root_fd)))
			avoided_until_ns = &worker->avoided_until_ns[i];
	}
	if (avoided_until_ns && monotonic_ns() < *avoided_until_ns)
		return -ETIMEDOUT;
	int fd = open_for_worker(worker, binary, folder, path);

	if (avoided_until_ns && fd == -ETIMEDOUT)
		*avoided_until_ns = monotonic_ns() + AVOID_FOLDER_NS;
	return fd;
}

static int download_for_worker(const struct worker_request *request, const char *path,
			       uint64_t *deadline_ns)
{
	uint64_t start_ns = monotonic_ns();
	AUTO_CLOSE int fd =
		request->download ? request->download(request->download_context, path) : -ENOSYS;

	*deadline_ns += monotonic_ns() - start_ns;
	return fd < 0 ? fd : safe_open_elf(fd, OPEN_TIMEOUT_NS);
}

static int answer_open(const struct worker *worker, const struct worker_request *request,
		       const struct buffer *message, uint64_t *deadline_ns)
{
	struct cursor cursor = cursor_over(message->items, message->count);
	uint32_t folder = CURSOR_READ(&cursor, uint32_t);
	const char *path = cursor_string(&cursor);
	AUTO_BUFFER struct buffer answer = { 0 };

	if (cursor.failed)
		return -EBADMSG;
	AUTO_CLOSE int fd = folder == FOLDER_SERVERS
				    ? download_for_worker(request, path, deadline_ns)
				    : open_unless_avoided(worker, request->binary, folder, path);

	buffer_put_u32(&answer, (uint32_t)MIN(fd, 0));
	return channel_send(worker->socket, MESSAGE_OPENED, &answer, fd, *deadline_ns);
}

// False if the process has stopped using the processor without having answered, as it does when a
// mapped file's filesystem hangs. That is not worth the time that a large file is allowed.
static bool wait_while_it_works(struct worker *worker, uint64_t deadline_ns)
{
	struct pollfd answer = { .fd = worker->socket, .events = POLLIN };
	uint64_t progress_at_ns = monotonic_ns();
	uint64_t used_ns = 0;

	while (monotonic_ns() < deadline_ns &&
	       poll(&answer, 1, poll_timeout_ms(MIN(deadline_ns, monotonic_ns() + STALL_NS / 8))) <=
		       0) {
		uint64_t used_now_ns = worker_usage(worker).cpu_ns;

		if (used_now_ns != used_ns) {
			used_ns = used_now_ns;
			progress_at_ns = monotonic_ns();
		} else if (monotonic_ns() - progress_at_ns > STALL_NS) {
			return false;
		}
	}
	return true;
}

// Sends the request, and opens files for the worker until something else comes back.
static int converse(struct worker *worker, const struct worker_request *request, uint32_t *type,
		    struct buffer *reply)
{
	uint64_t deadline_ns = monotonic_ns() + request->timeout_ns;
	size_t limit = MAX(request->max_reply_size, MIN_MESSAGE_LIMIT);

	reply->count = 0;
	buffer_put_u64(reply, request->binary->id);
	buffer_put_string(reply, request->binary->path);
	buffer_put(reply, request->bytes, request->size);
	int ret = channel_send(worker->socket, MESSAGE_REQUEST, reply, -1, deadline_ns);

	while (!ret) {
		if (!wait_while_it_works(worker, deadline_ns))
			return -EIO;
		ret = channel_receive(worker->socket, type, reply, limit, NULL, deadline_ns);
		if (ret || *type == MESSAGE_REPLY || *type == MESSAGE_FAILURE)
			break;
		if (*type != MESSAGE_OPEN)
			return -EBADMSG;
		if (monotonic_ns() >= deadline_ns)
			return -ETIMEDOUT;
		ret = answer_open(worker, request, reply, &deadline_ns);
	}
	return ret;
}

static int give_up(struct worker *worker, int code, struct error *err)
{
	int status = stop(worker);

	if (code == -ETIMEDOUT)
		return error_say(err, code, "the %s worker took too long", worker->role);
	if (code == -EIO)
		return error_say(
			err, -ETIMEDOUT,
			"the %s worker stalled, most likely on a filesystem that does not answer",
			worker->role);
	if (code != -EPIPE)
		return error_set(err, code, "talk to the %s worker", worker->role);
	if (WIFSIGNALED(status))
		return error_say(err, code, "the %s worker died (%s)", worker->role,
				 strsignal(WTERMSIG(status)));
	return error_say(err, code, "the %s worker gave up, most likely at its limit of %zu MiB",
			 worker->role, worker->memory_limit / MIB);
}

int worker_call(struct worker *worker, const struct worker_request *request, struct buffer *reply,
		struct error *err)
{
	uint32_t type = MESSAGE_FAILURE;

	// A process that was killed between calls is no fault of this file's.
	if (worker->pid && has_ended(worker->pid))
		stop(worker);
	int ret = worker->pid ? 0 : start(worker, err);

	if (ret)
		return ret;
	ret = converse(worker, request, &type, reply);
	if (ret)
		return give_up(worker, ret, err);
	if (type == MESSAGE_REPLY)
		return 0;

	struct cursor cursor = cursor_over(reply->items, reply->count);
	int32_t code = CURSOR_READ(&cursor, int32_t);

	code = code < 0 && code > -4096 ? code : -EBADMSG;
	error_say(err, code, "%s", cursor_string(&cursor));
	return error_remedy(err, code, "%s", cursor_string(&cursor));
}
