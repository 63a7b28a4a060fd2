// What the kernel says of processes and their code.
#pragma once

#include <stdint.h>

// Executable memory. Addresses are the process's, and the range is half-open.
struct code_region {
	uint64_t start;
	uint64_t end;
	uint64_t file_offset;
	uint64_t device;
	uint64_t inode;	  // 0 unless a file is mapped
	const char *path; // may end in " (deleted)"
};

struct process_event {
	enum {
		EVENT_FORK,
		EVENT_EXEC,
		EVENT_MAP,
		EVENT_LEADER_EXIT, // other threads may go on
		EVENT_GAP,	   // events from this time on may have been lost
	} type;
	uint64_t time_ns;
	uint32_t pid;
	uint32_t parent_pid;	   // of a fork
	struct code_region region; // that was mapped
};
