// What /proc says of one process. A thread's id serves as well as the process's, and still does
// after the main thread has exited. Much of /proc/PID waits for an exec to finish, and an exec can
// wait for ever on a filesystem, so these calls give up on such a process.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct process_status {
	char state;
	bool is_exiting;
	uint32_t thread_count;
	uint64_t started_ns;  // on CLOCK_BOOTTIME, cut to a whole tick
	uint64_t start_stack; // 0 if there is no address space, or it may not be looked at
	bool has_reaped;
	uint64_t children_cpu_ns; // of those that it has reaped, cut to whole ticks
};

bool procfs_parse_status(const char *text, struct process_status *status);
bool procfs_read_status(uint32_t pid, struct process_status *status);

enum process_life {
	LIFE_RUNNING,
	LIFE_LEADERLESS, // its main thread has begun to exit, or there is no telling
	LIFE_ENDED,
};

enum process_life procfs_life(uint32_t pid);
// One of its threads that has an address space, or 0.
uint32_t procfs_find_live_thread(uint32_t pid);
// The process that a thread belongs to, or 0.
uint32_t procfs_process_of(uint32_t tid);

bool procfs_mount_is_overlay(uint32_t pid, uint64_t mount_id);

// An O_PATH descriptor for an entry of /proc/PID, such as "root", or -errno.
int procfs_locate(uint32_t pid, const char *entry);
