// What the kernel says of processes and their code.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Executable memory. Addresses are the process's, and the range is half-open.
struct code_region {
	uint64_t start;
	uint64_t end;
	uint64_t file_offset;
	uint64_t device;
	uint64_t inode;	  // 0 unless a file is mapped
	const char *path; // may end in " (deleted)"
	bool may_change;  // it is writable or shared, so no record tells of new code in it
	// Only from /proc: a file's mapping that follows, if this seems to fill a gap in that
	// file's.
	const struct code_region *next_file;
};

struct process_event {
	enum {
		EVENT_FORK,
		EVENT_EXEC,
		EVENT_MAP,
		EVENT_LEADER_EXIT, // other threads may go on
		EVENT_GAP,	   // events from this time on may have been lost
		EVENT_PAUSE,	   // the same, and an EVENT_GAP will tell when that is over
	} type;
	uint64_t time_ns;
	uint32_t pid;
	uint32_t parent_pid;	   // of a fork
	struct code_region region; // that was mapped
};
