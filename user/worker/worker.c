#include "worker/worker.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "os/safe_open.h"
#include "os/small_file.h"
#include "worker/channel.h"
#include "worker/file_access.h"

#define REAP_TIMEOUT_NS (200 * NS_PER_MS)
// How long a process may do nothing at all.
#define STALL_NS (4 * NS_PER_SEC)
// Room for a path or a failure's text, however small the reply may be.
#define MIN_MESSAGE_LIMIT (16 * KIB)

struct worker {
	const char *role;
	size_t memory_limit;
	struct file_access access;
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

struct worker *worker_create(const struct worker_options *options)
{
	struct worker *worker = NEW(struct worker);

	worker->role = options->role;
	worker->memory_limit = options->memory_limit;
	worker->socket = -1;
	pthread_mutex_init(&worker->lock, NULL);
	file_access_init(&worker->access, options->debug_dirs, options->debug_dir_count);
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
	VEC_FOREACH(dir, &worker->access.debug_dirs)
		VEC_PUSH(&argv, dir->path);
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

void worker_stop(struct worker *worker)
{
	stop(worker);
}

void worker_destroy(struct worker *worker)
{
	if (!worker)
		return;
	stop(worker);
	file_access_free(&worker->access);
	VEC_FREE(&worker->stuck);
	free(worker);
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

static int answer_open(struct worker *worker, const struct worker_request *request,
		       const struct buffer *message, uint64_t *deadline_ns)
{
	struct cursor cursor = cursor_over(message->items, message->count);
	uint32_t folder = CURSOR_READ(&cursor, uint32_t);
	const char *path = cursor_string(&cursor);
	AUTO_BUFFER struct buffer answer = { 0 };

	if (cursor.failed)
		return -EBADMSG;
	AUTO_CLOSE int fd =
		folder == FOLDER_SERVERS
			? download_for_worker(request, path, deadline_ns)
			: file_access_open(&worker->access, request->binary, folder, path);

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
	int ret = channel_send(worker->socket, MESSAGE_REQUEST, reply,
			       request->fd ? *request->fd : -1, deadline_ns);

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
