// Names for code addresses, a batch per file. Files are parsed in a worker, and results are
// cached. Calls block, and one thread at a time makes them.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/pool.h"
#include "worker/worker.h"

// Strings are never null; "" and 0 mean unknown.
struct source_frame {
	const char *name;	 // readable
	const char *system_name; // as the linker knows it
	const char *file;
	uint32_t line;
	uint32_t start_line;
};

struct address_names {
	// In `struct names`.frames, innermost first. Each address has at least one.
	uint32_t first_frame;
	uint32_t frame_count;
	bool named; // false if the one frame is only MODULE+0xSTART
	// For a kernel address, the index of its owner in `struct names`.kernel_modules.
	uint32_t kernel_module;
};

struct kernel_module {
	const char *name; // "[kernel.kallsyms]", "[ext4]", "[bpf]"
	const char *build_id;
	uint64_t start;
	uint64_t end;
};

// The answer to one batch. It owns its strings. All zeros is an empty one.
struct names {
	VEC(struct address_names) addresses; // in the order asked
	VEC(struct source_frame) frames;
	VEC(struct kernel_module) kernel_modules;
	const char *build_id;
	const char *origin; // where the symbols came from, or why there are none
	const char *remedy; // how to get the names that are missing; "" if nothing is known to help
	struct pool strings;
};

void names_free(struct names *names);

struct symbolizer_options {
	const char *const *debug_dirs; // must outlive the symbolizer
	size_t debug_dir_count;
};

struct symbolizer;

struct symbolizer *symbolizer_create(const struct symbolizer_options *options);
void symbolizer_destroy(struct symbolizer *symbolizer);

// These fill an empty `out` and cannot fail: what goes wrong becomes its `origin`. They keep no
// descriptor or mapping of the file afterwards. An empty batch gives the build ID alone, cheaply.
void symbolizer_name_offsets(struct symbolizer *symbolizer, const struct binary *binary,
			     const uint64_t *file_offsets, size_t count, struct names *out);
void symbolizer_name_kernel(struct symbolizer *symbolizer, const uint64_t *kernel_addrs,
			    size_t count, struct names *out);

struct worker_usage symbolizer_usage(const struct symbolizer *symbolizer);

// The role of the symbolizer's worker, and that process's main function.
#define SYMBOLIZER_ROLE "names"
_Noreturn void symbolizer_worker_main(int argc, char **argv);
