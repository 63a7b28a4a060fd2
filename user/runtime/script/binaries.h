// The files that may hold an interpreter. Each is examined in the background, and again if that
// fails.
#pragma once

#include "runtime/script/merge.h"

struct probed_binary {
	struct script_binary binary;
	bool is_readable;  // the interpreter is there, and its frames can be read
	uint64_t retry_ns; // NO_DEADLINE unless the last probe failed
	uint64_t pause_ns;
	unsigned users; // it is not forgotten while it has any
};

// All zeros but for the first four is an empty one.
struct script_binaries {
	struct runtime_host *host;
	const struct script_kind *kind;
	void (*examined)(void *context); // called after each probe
	void *context;

	struct hashmap by_module;
};

// After the thread has been destroyed.
void script_binaries_free(struct script_binaries *binaries);

// Starts a probe if one is due.
struct probed_binary *script_binaries_find(struct script_binaries *binaries,
					   struct mapped_file *file);
// Forgets those that have no users, if there are many.
void script_binaries_trim(struct script_binaries *binaries);
// Says why `subject` gets no script frames, once for each reason.
void script_binaries_warn(struct script_binaries *binaries, const char *subject, const char *why);
