// Linked into the sanitized sonde. Reports of all its processes go to the file that
// SANITIZER_REPORTS names, since a worker has no environment, no standard error and no way
// to open a file, and its death is not an error.
#include <fcntl.h>
#include <sanitizer/asan_interface.h>
#include <spawn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// The first two stand in for the heap cap, which ASan's reservations rule out. A mapped file that
// someone truncates may kill a worker by design. Symbolizing would take a new process.
#define WORKER_OPTIONS                                                                             \
	"ASAN_OPTIONS=max_allocation_size_mb=2048:allocator_may_return_null=1:handle_sigbus=0:"    \
	"symbolize=0:log_path=stdout"

typedef int spawn_function(pid_t *pid, const char *path, posix_spawn_file_actions_t *actions,
			   const posix_spawnattr_t *attributes, char *const *argv,
			   char *const *environment);

spawn_function __real_posix_spawn, __wrap_posix_spawn;
const char *__ubsan_default_options(void);

static int reports_fd = -1;

// The status is one that no test expects, in case the file is out of reach.
const char *__asan_default_options(void)
{
	return "exitcode=86:detect_stack_use_after_return=1:handle_abort=1";
}

const char *__ubsan_default_options(void)
{
	return "print_stacktrace=1";
}

__attribute__((constructor)) static void open_reports(void)
{
	const char *path = getenv("SANITIZER_REPORTS");

	reports_fd = path ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
	if (reports_fd >= 0)
		__sanitizer_set_report_fd((void *)(intptr_t)reports_fd);
}

int __wrap_posix_spawn(pid_t *pid, const char *path, posix_spawn_file_actions_t *actions,
		       const posix_spawnattr_t *attributes, char *const *argv,
		       char *const *environment)
{
	if (strcmp(path, "/proc/self/exe") != 0)
		return __real_posix_spawn(pid, path, actions, attributes, argv, environment);
	// The actions that there are may put something else in the place of a low descriptor.
	int fd = fcntl(reports_fd < 0 ? STDERR_FILENO : reports_fd, F_DUPFD_CLOEXEC, 16);

	posix_spawn_file_actions_adddup2(actions, fd, STDOUT_FILENO);
	int ret = __real_posix_spawn(pid, path, actions, attributes, argv,
				     (char *[]){ WORKER_OPTIONS, NULL });

	close(fd);
	return ret;
}
