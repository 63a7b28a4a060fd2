// Names for code addresses, a batch per file. Files are parsed in a worker, and results are
// cached. Calls block, and one thread at a time makes them.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "symbolize/names.h"
#include "worker/worker.h"

struct symbolizer_options {
	const char *const *debug_dirs;
	size_t debug_dir_count;
	// Each is 0 for its default.
	size_t cache_bytes;
	size_t worker_bytes;
	// For a caller that names no kernel addresses: the kernel's code is then not followed.
	bool files_only;
};

struct symbolizer;

// Create it before sampling starts: from then on it follows the code that the kernel loads.
struct symbolizer *symbolizer_create(const struct symbolizer_options *options);
void symbolizer_destroy(struct symbolizer *symbolizer);

// These fill an empty `out` and cannot fail: what goes wrong becomes its `origin`. They keep no
// descriptor or mapping of the file afterwards. An empty batch gives the build ID alone, cheaply.
void symbolizer_name_offsets(struct symbolizer *symbolizer, const struct binary *binary,
			     const uint64_t *file_offsets, size_t count, struct names *out);
void symbolizer_name_kernel(struct symbolizer *symbolizer, const uint64_t *kernel_addrs,
			    size_t count, struct names *out);
// As symbolizer_name_offsets(), for addresses as the file's own symbols have them.
void symbolizer_name_elf_addrs(struct symbolizer *symbolizer, const struct binary *binary,
			       const uint64_t *elf_addrs, size_t count, struct names *out);

// What a profile remembers of a file.
struct recorded_mapping {
	const char *build_id; // "" if it had none
	uint64_t file_offset;
	uint64_t size;
};

// As symbolizer_name_offsets(), for offsets inside a mapping that was recorded at another time or
// on another machine. Only files with its build ID are used; `path` may be another, or missing.
void symbolizer_name_recorded(struct symbolizer *symbolizer, const char *path,
			      const struct recorded_mapping *mapping, const uint64_t *file_offsets,
			      size_t count, struct names *out);
// From the debug file of the kernel with that build ID, for offsets from its _stext.
void symbolizer_name_vmlinux(struct symbolizer *symbolizer, const char *build_id,
			     const uint64_t *text_offsets, size_t count, struct names *out);

// Drops the cached names of the binaries whose ids `knows` denies.
void symbolizer_forget(struct symbolizer *symbolizer, bool (*knows)(void *context, uint64_t id),
		       void *context);
// For any thread.
struct worker_usage symbolizer_usage(const struct symbolizer *symbolizer);

// The role of the symbolizer's worker, and that process's main function.
#define SYMBOLIZER_ROLE "names"
_Noreturn void symbolizer_worker_main(int argc, char **argv);
