// What a symbolizer answers.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/pool.h"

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
	bool unreadable;    // the file itself could not be read at all
	bool is_final;	    // asking again would give the same, while the file stays as it is
	bool warned;	    // the origin and remedy have been logged as a warning
	struct pool strings;
};

void names_free(struct names *names);

// A copy of `text` that `names` owns.
const char *names_keep(struct names *names, const char *text);
// Adds an address with a copy of those frames.
void names_add_address(struct names *names, const struct source_frame *frames, uint32_t count);
// Adds an address whose one frame is MODULE+0xSTART, where MODULE is the last part of `path`.
void names_add_unnamed(struct names *names, const char *path, uint64_t start);
