// The files that may hold CPython. Each is examined in the background, and again if that fails.
#pragma once

#include "base/pool.h"
#include "runtime/python/merge.h"
#include "runtime/python/records.h"

struct probed_binary {
	struct python_binary binary;
	const struct python_layout *layout; // null unless its frames can be read
	uint64_t retry_ns;		    // NO_DEADLINE unless the last probe failed
	uint64_t pause_ns;
	unsigned users; // it is not forgotten while it has any
};

// All zeros but for the first three is an empty one.
struct python_binaries {
	struct runtime_host *host;
	void (*examined)(void *context); // called after each probe
	void *context;

	struct hashmap by_module;
};

// After the thread has been destroyed.
void python_binaries_free(struct python_binaries *binaries);

// Starts a probe if one is due. NULL unless the file's name suggests Python.
struct probed_binary *python_binaries_find(struct python_binaries *binaries,
					   struct mapped_file *file);
// Forgets those that have no users, if there are many.
void python_binaries_trim(struct python_binaries *binaries);
// Says why `subject` gets no Python frames, once for each reason.
void python_binaries_warn(struct python_binaries *binaries, const char *subject, const char *why);
