// A Go program's function table (.gopclntab): names, lines, inlined calls and frame sizes.
#pragma once

#include "elf/elf_file.h"

enum go_function_flag {
	GO_TOP_FRAME = 1, // it has no caller
	GO_SP_WRITE = 2,  // it sets the stack pointer in a way that frame sizes do not describe
};

struct go_function {
	uint64_t start;
	uint64_t end; // the next one's start, so padding is included
	const char *name;
	uint8_t flags;
	uint32_t record; // where the table keeps the rest
};

// Strings last as long as the file. `file` may be null.
struct go_frame {
	const char *name;
	const char *file;
	uint32_t line;
	uint32_t start_line; // 0 if unknown
};

struct go_table;

// NULL unless the file was built by Go 1.18 or later. `file` must outlive the table.
struct go_table *go_table_create(const struct elf_file *file);
void go_table_destroy(struct go_table *table);
DEFINE_AUTO(go_table);

// False outside Go's own code.
bool go_table_find(const struct go_table *table, uint64_t elf_addr, struct go_function *out);

// By how many bytes the stack pointer at `elf_addr` is below its value at the function's entry
// (the pcsp table). The same holds up to `*same_until`. False past the function's last instruction.
bool go_table_frame_size(const struct go_table *table, const struct go_function *function,
			 uint64_t elf_addr, int32_t *bytes, uint64_t *same_until);

// Innermost first. Returns how many; none past the function's last instruction.
size_t go_table_frames(struct go_table *table, const struct go_function *function,
		       uint64_t elf_addr, struct go_frame *frames, size_t max_count);
