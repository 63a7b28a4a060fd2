// One process's jitdump file, followed as it grows. The process announces the file by mapping it as
// code, and controls it.
#pragma once

#include "proc/process.h"
#include "runtime/perf_map/code_history.h"
#include "runtime/perf_map/map_file.h"
#include "worker/worker.h"

// All zeros is one that is missing.
struct dump_file {
	struct code_history history;
	enum map_state state;
	struct mapped_file *file; // null once it has been closed
	uint32_t pid;
	uint64_t next_record; // its offset
	uint64_t seen_bytes;  // the file's size when all of it had last been read
};

// The process's mapping of such a file, or NULL. `own_pid` is the pid that it sees for itself.
struct mapping_source *dump_file_find(const struct process *process, uint32_t own_pid);
void dump_file_open(struct dump_file *dump, struct mapped_file *file, uint32_t pid);
// Reads what is new, until the deadline. The history may take `max_bytes` of memory.
void dump_file_update(struct dump_file *dump, struct worker *worker, uint64_t deadline_ns,
		      size_t max_bytes);
// Lets go of the file. The history stays.
void dump_file_close(struct dump_file *dump);
