// Finding the very file that a process mapped, which may since have been deleted or replaced.
#pragma once

#include <stdbool.h>

#include "proc/event.h"
#include "proc/root.h"

struct file_search {
	const struct code_region *region;
	uint64_t mapped_ns;   // when it was mapped; 0 if that was before the capture
	uint32_t tid;	      // a thread that has it mapped, or 0 if the process is gone
	struct root *root;    // may be null
	bool is_cursory;      // no sample needs it yet, so only what is quick is tried
	bool root_is_foreign; // it is of another mount namespace than the process
};

// An O_PATH descriptor, or -errno. Fails with -ESTALE if the path now leads to another file.
int locate_mapped_file(const struct file_search *search);

// The region's path without the mark of a deleted file. The caller frees it.
char *locate_plain_path(const struct code_region *region);
// The same for a file that was looked for, which may have a path where its region has none. `fd`
// may be an error, and `root` null.
char *locate_found_path(int fd, const struct code_region *region, const struct root *root);
