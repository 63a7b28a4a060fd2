// Opens a process's files under the root in which they were mapped, or the likeliest if it is gone.
#pragma once

#include "proc/process.h"

struct opener {
	struct files *files;
	const struct hashmap *processes; // pid to its latest
};

// See processes_open_file(). `source` may be null.
void opener_open_file(const struct opener *opener, struct process *process, uint32_t tid,
		      struct mapping_source *source, bool is_cursory);
