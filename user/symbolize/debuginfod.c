#include "symbolize/debuginfod.h"

#include <stdbool.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "base/text.h"
#include "elf/build_id.h"
#include "os/optional_library.h"
#include "symbolize/download_cache.h"
#include "symbolize/download_progress.h"

#define LIBRARY "libdebuginfod.so.1"
#define DEFAULT_PATIENCE_SECONDS "10"
#define REST_AFTER_FAILURE_NS (300 * NS_PER_SEC)

// The library's stable interface, declared here so that building needs nothing of it.
struct client;
typedef int (*find_function)(struct client *, const unsigned char *id, int id_size, char **path);

struct downloader {
	struct client *(*debuginfod_begin)(void);
	void (*debuginfod_end)(struct client *);
	void (*debuginfod_set_progressfn)(struct client *, int (*)(struct client *, long, long));
	find_function debuginfod_find_debuginfo;
	find_function debuginfod_find_executable;
	struct client *client;

	uint64_t patience_ns;
	int failure; // what to answer until `resting_until_ns`
	uint64_t resting_until_ns;

	// Of the download in progress.
	const char *build_id;
	struct download_progress progress;
	bool stalled;
};

// Newer versions of the library report no progress until a server answers, so its own limits must
// end that wait.
static struct {
	const char *name;
	const char *value;
	bool is_ours;
} limits[] = {
	{ .name = "DEBUGINFOD_TIMEOUT", .value = DEFAULT_PATIENCE_SECONDS },
	{ .name = "DEBUGINFOD_RETRY_LIMIT", .value = "0" },
};

void downloader_set_limits(void)
{
	for (size_t i = 0; i < ARRAY_LEN(limits); i++)
		limits[i].is_ours =
			!getenv(limits[i].name) && !setenv(limits[i].name, limits[i].value, 0);
}

void downloader_unset_limits(void)
{
	for (size_t i = 0; i < ARRAY_LEN(limits); i++) {
		if (limits[i].is_ours)
			unsetenv(limits[i].name);
	}
}

struct downloader *downloader_create(void)
{
	return NEW(struct downloader);
}

void downloader_destroy(struct downloader *downloader)
{
	if (downloader && downloader->client)
		downloader->debuginfod_end(downloader->client);
	free(downloader);
}

static uint64_t read_patience_ns(void)
{
	const char *text = getenv("DEBUGINFOD_TIMEOUT");
	long seconds = text ? strtol(text, NULL, 10) : 0;

	if (seconds <= 0)
		seconds = strtol(DEFAULT_PATIENCE_SECONDS, NULL, 10);
	return (uint64_t)MIN(seconds, INT32_MAX) * NS_PER_SEC;
}

static bool load_library(struct downloader *downloader)
{
	if (LOAD_OPTIONAL(*downloader, LIBRARY, debuginfod_begin) &&
	    LOAD_OPTIONAL(*downloader, LIBRARY, debuginfod_end) &&
	    LOAD_OPTIONAL(*downloader, LIBRARY, debuginfod_set_progressfn) &&
	    LOAD_OPTIONAL(*downloader, LIBRARY, debuginfod_find_debuginfo) &&
	    LOAD_OPTIONAL(*downloader, LIBRARY, debuginfod_find_executable))
		downloader->client = downloader->debuginfod_begin();
	return downloader->client != NULL;
}

// For the progress callback, which takes no argument of ours.
static __thread struct downloader *downloading;

static int on_progress(struct client *client, long received, long total)
{
	struct downloader *downloader = downloading;
	uint64_t now_ns = monotonic_ns();

	(void)client;
	download_progress_note(&downloader->progress, received, total, now_ns);
	if (total > 0)
		log_status("debuginfod: %.12s: %.1f of %.1f MiB", downloader->build_id,
			   (double)received / MIB, (double)total / MIB);
	else if (downloader->progress.has_answer)
		log_status("debuginfod: %.12s: %.1f MiB", downloader->build_id,
			   (double)received / MIB);
	else
		log_status("debuginfod: asking for %.12s", downloader->build_id);
	downloader->stalled = now_ns - downloader->progress.advanced_ns > downloader->patience_ns;
	return downloader->stalled;
}

static int rest(struct downloader *downloader, int failure, uint64_t until_ns)
{
	downloader->resting_until_ns = until_ns;
	downloader->failure = failure;
	return failure;
}

static int download(struct downloader *downloader, bool wants_binary, const char *build_id)
{
	find_function find = wants_binary ? downloader->debuginfod_find_executable
					  : downloader->debuginfod_find_debuginfo;

	downloading = downloader;
	downloader->build_id = build_id;
	downloader->progress = (struct download_progress){ .advanced_ns = monotonic_ns() };
	downloader->stalled = false;
	downloader->debuginfod_set_progressfn(downloader->client, on_progress);
	on_progress(downloader->client, 0, 0);
	int fd = find(downloader->client, (const unsigned char *)build_id, 0, NULL);

	log_clear_status();
	if (fd >= 0)
		return fd;
	struct error err = { 0 };

	// The library's code does not say what failed: -ENOENT can mean a missing folder too.
	if (download_cache_check(&err)) {
		log_warning("debuginfod: %s. %s", err.message, err.remedy);
		return rest(downloader, -DOWNLOAD_NO_CACHE, monotonic_ns() + REST_AFTER_FAILURE_NS);
	}
	if (fd == -ENOENT)
		return fd;
	if (downloader->stalled || fd == -ETIME)
		fd = -ETIMEDOUT;
	log_warning("debuginfod: %s. Going on without it; check DEBUGINFOD_URLS, or raise "
		    "DEBUGINFOD_TIMEOUT (seconds).",
		    strerror(-fd));
	return rest(downloader, fd, monotonic_ns() + REST_AFTER_FAILURE_NS);
}

int downloader_get(void *context, const char *path)
{
	struct downloader *downloader = context;
	const char *servers = getenv("DEBUGINFOD_URLS");
	const char *build_id = text_basename(path);
	size_t digits = strspn(build_id, "0123456789abcdef");

	if (!servers || !servers[strspn(servers, " ")])
		return -ENOSYS;
	// The text comes from a worker, and goes into a URL and a file name.
	if (!digits || build_id[digits] || digits >= BUILD_ID_TEXT_SIZE)
		return -EINVAL;
	if (monotonic_ns() < downloader->resting_until_ns)
		return downloader->failure;
	if (!downloader->client && !load_library(downloader)) {
		log_warning("DEBUGINFOD_URLS is set, but " LIBRARY " cannot be loaded. Install "
			    "libdebuginfod1, and use a sonde that is not static.");
		return rest(downloader, -ELIBACC, NO_DEADLINE);
	}
	downloader->patience_ns = read_patience_ns();
	return download(downloader, text_starts_with(path, DOWNLOAD_BINARY), build_id);
}
