// Linked into the sonde that has ThreadSanitizer. Its reports go to the file that SANITIZER_REPORTS
// names. Its workers are the plain binary: each has one thread, and a heap cap that the
// sanitizer's reservations would exceed.
#include <fcntl.h>
#include <sanitizer/common_interface_defs.h>
#include <sanitizer/tsan_interface.h>
#include <spawn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef int spawn_function(pid_t *pid, const char *path, posix_spawn_file_actions_t *actions,
			   const posix_spawnattr_t *attributes, char *const *argv,
			   char *const *environment);

spawn_function __real_posix_spawn, __wrap_posix_spawn;
void __real_flockfile(FILE *file), __wrap_flockfile(FILE *file);
void __real_funlockfile(FILE *file), __wrap_funlockfile(FILE *file);

static char plain_sonde[4096];

__attribute__((constructor)) static void read_environment(void)
{
	const char *reports = getenv("SANITIZER_REPORTS");
	const char *build = getenv("SONDE_BUILD");
	int fd = reports ? open(reports, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;

	if (fd >= 0)
		__sanitizer_set_report_fd((void *)(intptr_t)fd);
	snprintf(plain_sonde, sizeof(plain_sonde), "%s/sonde", build ?: "build");
}

int __wrap_posix_spawn(pid_t *pid, const char *path, posix_spawn_file_actions_t *actions,
		       const posix_spawnattr_t *attributes, char *const *argv,
		       char *const *environment)
{
	if (!strcmp(path, "/proc/self/exe"))
		path = plain_sonde;
	return __real_posix_spawn(pid, path, actions, attributes, argv, environment);
}

// The sanitizer does not know by itself that these two take and release a lock.

void __wrap_flockfile(FILE *file)
{
	__real_flockfile(file);
	__tsan_acquire(file);
}

void __wrap_funlockfile(FILE *file)
{
	__tsan_release(file);
	__real_funlockfile(file);
}
