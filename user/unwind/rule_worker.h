// The worker that turns call-frame information into pages of rules.
#pragma once

#include "worker/worker.h"

#define RULE_WORKER_ROLE "rules"

// A request is one uint64_t: the file offset of a page, or one of these.
#define REQUEST_CLOSE_FILE UINT64_MAX
#define REQUEST_DESCRIBE_FILE (UINT64_MAX - 1)

// The pages of a file that exports one of the `symbols` have its index plus one as their marker.
// This worker has the file open anyway, so that is the cheapest way to notice a language runtime.
// Some of the symbols may be null.
_Noreturn void rule_worker_main(int argc, char **argv, const char *const *symbols,
				size_t symbol_count);

// The parent's side. A `memory_limit` of 0 is the default.
struct worker *rule_worker_create(const char *const *debug_dirs, size_t debug_dir_count,
				  size_t memory_limit);
int rule_worker_call(struct worker *worker, const struct binary *binary, uint64_t request,
		     struct buffer *reply, struct error *err);
// For the user: where the file's rules come from, or why there are none. The caller frees it.
char *rule_worker_describe(struct worker *worker, const struct binary *binary);
