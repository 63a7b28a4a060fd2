// The child's side of a worker: it gives up its privileges, then answers requests.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct served_request {
	uint64_t binary_id;
	const char *binary_path;
	const char *const *debug_dirs; // as FOLDER_HOST_DEBUG numbers them
	size_t debug_dir_count;
	size_t memory_limit;
	struct cursor body;
	int fd; // that came with it, or -1; it is closed after the request
};

// Fills the empty `reply`, or fails with an error that worker_call() passes on.
typedef int (*worker_handler)(void *context, struct served_request *request, struct buffer *reply,
			      struct error *err);

// Takes main()'s arguments. Exits when the parent goes away.
_Noreturn void worker_serve(int argc, char **argv, worker_handler handler, void *context);

// During a request, has the parent open an ELF file for reading. `folder` is a FOLDER_ value of
// worker/channel.h. Returns a descriptor, or -errno as os/safe_open.h does.
int worker_open(uint32_t folder, const char *path);
// The same in the debug folder of that number, or if that is negative in the target's root.
int worker_open_debug_file(int debug_dir, const char *path);
