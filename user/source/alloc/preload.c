#include "source/alloc/preload.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/memory.h"
#include "base/scope.h"
#include "source/alloc/records.h"
#include "source/thinning.h"

#ifndef SONDE_PRELOADED
#define SONDE_PRELOADED "preloaded.so"
#endif
#define SUFFIX ".so"

__asm__(".pushsection .rodata\npreloaded_start:\n.incbin \"" SONDE_PRELOADED "\"\n"
	"preloaded_end:\n.popsection\n");
extern const char preloaded_start[] __attribute__((visibility("hidden")));
extern const char preloaded_end[] __attribute__((visibility("hidden")));

// Every user must be able to load it, since the command may become another.
static const char *choose_folder(void)
{
	static const char *const folders[] = { "/tmp", "/var/tmp", "/dev/shm" };
	struct statvfs status;

	for (size_t i = 0; i < ARRAY_LEN(folders); i++) {
		if (!statvfs(folders[i], &status) && !(status.f_flag & (ST_NOEXEC | ST_RDONLY)))
			return folders[i];
	}
	return NULL;
}

int preload_write(uint32_t period, char **path, struct error *err)
{
	const struct thinning_config thinning = thinning_for(period, USUAL_PERIOD_BYTES);
	const struct library_settings settings = { SETTINGS_MARK, thinning.period,
						   thinning.burst_ns, thinning.time_ratio };
	size_t size = (uintptr_t)preloaded_end - (uintptr_t)preloaded_start;
	AUTO_FREE char *bytes = mem_copy(preloaded_start, size);
	const char *folder = choose_folder();

	if (!folder) {
		error_say(err, -EACCES, "none of /tmp, /var/tmp and /dev/shm can hold a library");
		return error_remedy(err, -EACCES, "Mount one without noexec, or use -e memory.");
	}
	AUTO_FREE char *name = mem_printf("%s/sonde-alloc-XXXXXX" SUFFIX, folder);
	AUTO_CLOSE int fd = mkostemps(name, strlen(SUFFIX), O_CLOEXEC);

	if (fd < 0)
		return error_set(err, -errno, "create a file in %s", folder);
	*path = TAKE(name);
	memcpy(memmem(bytes, size, SETTINGS_MARK, sizeof(SETTINGS_MARK)), &settings,
	       sizeof(settings));
	errno = ENOSPC;
	if (write(fd, bytes, size) != (ssize_t)size || fchmod(fd, 0444))
		return error_set(err, -errno, "write %s", *path);
	return 0;
}
