// The search for a binary's separate debug file.
#pragma once

#include "elf/elf_file.h"

// For `debug_dir` below: the path is absolute, inside the root of the binary's process.
#define IN_TARGET_ROOT (-1)
#define DEBUG_PATH_SIZE 1024

struct debug_search {
	const char *binary_path;
	// Searched inside the target's root first, then on the host.
	const char *const *debug_dirs;
	size_t debug_dir_count;
	// Opens `path` under the host's `debug_dirs[debug_dir]`. Returns a descriptor or -errno.
	int (*open)(int debug_dir, const char *path);
	// Optional. A candidate that matches but is of no use, by this test, is passed over.
	bool (*is_useful)(const struct elf_file *candidate);
};

struct debug_file {
	struct elf_file *elf; // the caller destroys it
	char path[DEBUG_PATH_SIZE];
};

// Finds the file that matches `binary` by build ID, or by its .gnu_debuglink's CRC. Fails with
// -ENOENT, and `err` then says where it looked and which candidates did not match.
int debug_file_find(const struct elf_file *binary, const struct debug_search *search,
		    struct debug_file *out, struct error *err);

// Finds the file of shared DWARF that dwz made, which `owner` (found at `owner_path`) names in
// its .gnu_debugaltlink or .debug_sup. Fails as above, or with -ENODATA if it names none.
int debug_file_find_shared(const struct elf_file *owner, const char *owner_path,
			   const struct debug_search *search, struct debug_file *out,
			   struct error *err);

// The build ID of that shared file, or "".
void debug_file_shared_build_id(const struct elf_file *owner, char build_id[BUILD_ID_TEXT_SIZE]);

// Finds a file by its build ID alone, when the binary itself is missing. Besides the .build-id
// trees it tries each of `paths`, as debug_file_find_named() does.
int debug_file_find_by_id(const char *build_id, const char *const *paths, size_t path_count,
			  const struct debug_search *search, struct debug_file *out,
			  struct error *err);

// Opens a path that debug information names: inside the target's root, then in the host's debug
// folders. Takes the first file that `accept` likes. Fails with -ESTALE if it liked none, or
// -ENOENT.
int debug_file_find_named(const char *path, const struct debug_search *search,
			  bool (*accept)(const struct elf_file *candidate, void *context),
			  void *context, struct debug_file *out);
