#include "symbolize/download_cache.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/scope.h"

static const char *variable(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

// The library does not tell which folder it uses, so this follows its order of preference.
static char *find_folder(void)
{
	const char *chosen = variable("DEBUGINFOD_CACHE_PATH");
	const char *caches = variable("XDG_CACHE_HOME");
	const char *home = variable("HOME") ?: "";
	AUTO_FREE char *older = mem_printf("%s/.debuginfod_client_cache", home);
	struct stat status;

	if (chosen)
		return mem_strdup(chosen);
	if (!stat(older, &status))
		return TAKE(older);
	return caches ? mem_printf("%s/debuginfod_client", caches)
		      : mem_printf("%s/.cache/debuginfod_client", home);
}

// Only a write shows a full disk.
static int try_writing(const char *folder)
{
	AUTO_FREE char *path = mem_printf("%s/sonde-XXXXXX", folder);

	if (mkdir(folder, 0700) && errno != EEXIST)
		return -errno;
	AUTO_CLOSE int fd = mkostemp(path, O_CLOEXEC);

	return fd < 0 || unlink(path) || write(fd, "", 1) < 0 ? -errno : 0;
}

int download_cache_check(struct error *err)
{
	AUTO_FREE char *folder = find_folder();
	int ret = try_writing(folder);

	// A lack of descriptors says nothing about the folder.
	if (!ret || ret == -EMFILE || ret == -ENFILE)
		return 0;
	error_set(err, ret, "cannot write to its cache folder %s", folder);
	return error_remedy(err, ret,
			    "Set DEBUGINFOD_CACHE_PATH to a folder that sonde may write.");
}
