// The search for a binary's separate debug file.
#pragma once

#include "elf/elf_file.h"

// For `debug_dir` below: the path is absolute, inside the root of the binary's process.
#define IN_TARGET_ROOT (-1)

struct debug_search {
	const char *binary_path;
	// Searched inside the target's root first, then on the host.
	const char *const *debug_dirs;
	size_t debug_dir_count;
	// Opens `path` under the host's `debug_dirs[debug_dir]`. Returns a descriptor or -errno.
	int (*open)(int debug_dir, const char *path);
};

struct debug_file {
	struct elf_file *elf; // the caller destroys it
	char path[1024];
};

// Finds the file that matches `binary` by build ID, or by its .gnu_debuglink's CRC. Fails with
// -ENOENT, and `err` then says where it looked and which candidates did not match.
int debug_file_find(const struct elf_file *binary, const struct debug_search *search,
		    struct debug_file *out, struct error *err);
