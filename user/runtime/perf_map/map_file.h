// One process's /tmp/perf-PID.map, followed as it grows. The process controls the file.
#pragma once

#include "os/file_identity.h"
#include "proc/process.h"
#include "runtime/perf_map/perf_map.h"

enum map_state {
	MAP_MISSING, // or older than the process
	MAP_READ,
	MAP_BEHIND, // more is to be read, which may take back what has been
	MAP_FOREIGN,
	MAP_UNREADABLE,
	MAP_SHORTAGE, // sonde lacked the means to look
};

#define MAP_TAIL_BYTES 64

struct map_file {
	struct perf_map map;
	enum map_state state;

	uint32_t pid;
	uint32_t own_pid;    // in its innermost namespace
	uint32_t uids[2];    // real and effective
	uint64_t started_ns; // since 1970
	// Both are O_PATH, and outlast the process and its mounts.
	int folder_fd;
	int fd;
	struct file_identity identity; // at the last look
	uint64_t read_bytes;
	char tail[MAP_TAIL_BYTES]; // the last of those, which show that it has only grown
};

// If the process has ended already, only a map that root has in the host's /tmp is found.
void map_file_open(struct map_file *file, const struct process *process);
// Reads what is new, until the deadline. The map may take `max_bytes` of memory.
void map_file_update(struct map_file *file, uint64_t deadline_ns, size_t max_bytes);
// Lets go of the process's filesystem. The names stay.
void map_file_close(struct map_file *file);
