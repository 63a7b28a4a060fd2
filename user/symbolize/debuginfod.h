// Files from the debuginfod servers that DEBUGINFOD_URLS names. Without that variable nothing is
// loaded and nobody is asked.
#pragma once

#include <errno.h>

// What a worker asks FOLDER_SERVERS for: one of these, then a build ID.
#define DOWNLOAD_DEBUG_FILE "debuginfo/"
#define DOWNLOAD_BINARY "executable/"

// The errno for a cache folder that cannot be written, whatever the reason.
#define DOWNLOAD_NO_CACHE EROFS

struct downloader;

// The library takes its limits from the environment, so set them before any thread exists. The
// user's own values stay. A child that will run another program unsets ours.
void downloader_set_limits(void);
void downloader_unset_limits(void);

struct downloader *downloader_create(void);
void downloader_destroy(struct downloader *downloader);

// `context` is the downloader, so that this can be a worker request's `download`.
// Returns a descriptor, -ENOSYS if there are no servers, -ENOENT if they lack the file, or another
// -errno. Servers that once failed to answer are not waited for again for some minutes.
int downloader_get(void *context, const char *path);
