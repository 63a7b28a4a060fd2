// The memory of another process, read from outside in a limited time.
#pragma once

#include <stdbool.h>

#include "base/hashmap.h"

// All zeros is one that has chosen no process yet.
struct process_memory {
	uint32_t pid;
	uint32_t tid;
	int fd;		      // of /proc/TID/mem, or -1; not set until a process is chosen
	int error;	      // 0, or the -errno of the last read
	bool has_stalled;     // every read of this process fails from then on
	struct hashmap pages; // by address
};

// What was kept of another process is dropped.
void process_memory_choose(struct process_memory *memory, uint32_t pid, uint32_t tid);
void process_memory_free(struct process_memory *memory);

bool process_memory_read(struct process_memory *memory, uint64_t process_addr, void *to,
			 size_t size);
// For many small reads of what does not change meanwhile. It keeps the pages, up to a limit.
bool process_memory_read_kept(struct process_memory *memory, uint64_t process_addr, void *to,
			      size_t size);
