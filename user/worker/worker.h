// The parent's side of a worker: a child process that parses untrusted files. It has no
// privileges and can open nothing; it asks the parent for each file (see worker/serve.h).
// The process starts at the first call, and again after it died. One thread uses a worker.
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"
#include "worker/binary.h"

// The first argument of a worker process. The role, memory limit and debug folders follow it.
#define WORKER_ARGUMENT "--worker"

struct worker_options {
	const char *role;    // picks the function that serves, in main()
	size_t memory_limit; // for its heap; of mapped files it keeps 2 to 8 MiB besides
	// Folders on the host that it may read ELF files from, before /usr/lib/debug.
	const char *const *debug_dirs;
	size_t debug_dir_count;
};

struct worker_request {
	const struct binary *binary;
	const void *bytes;
	size_t size;
	uint64_t timeout_ns;
	size_t max_reply_size;
	// Optional. Answers FOLDER_SERVERS with a descriptor or -errno. It limits its own time.
	int (*download)(void *context, const char *path);
	void *download_context;
	const int *fd; // optional: an open file that goes with the request
};

// What the worker's processes have used so far.
struct worker_usage {
	uint64_t cpu_ns;
	uint64_t peak_rss_bytes;
	uint64_t rss_bytes; // now
};

struct worker;

// Fails with -EINVAL unless `path`, which the user gave to --debug-dir, is a folder.
int worker_check_debug_dir(const char *path, struct error *err);

struct worker *worker_create(const struct worker_options *options);
void worker_destroy(struct worker *worker);

// Waits for the reply, which is as untrusted as the file. Fails with the handler's own error,
// -EPIPE if the process died, or -ETIMEDOUT if it had to be killed.
int worker_call(struct worker *worker, const struct worker_request *request, struct buffer *reply,
		struct error *err);

// Ends the process, if there is one.
void worker_stop(struct worker *worker);
bool worker_is_running(const struct worker *worker);
// For any thread, and at any time: it does not wait for a call.
struct worker_usage worker_usage(struct worker *worker);
