// Finds ELF code in a mapping that does not say where its code came from. Only workers use it.
#pragma once

#include "elf/elf_file.h"

#define MAX_CODE_PARTS 64

// Addresses of a process, and the offset at which they begin in a file.
struct code_part {
	uint64_t start;
	uint64_t end;
	uint64_t file_offset;
	uint64_t elf_start; // where the ELF file begins in that file; `file_offset` counts from it
};

// In the order of their addresses. Those past the limit are left out.
struct code_parts {
	uint64_t count;
	struct code_part items[MAX_CODE_PARTS];
};

// Adds the parts of a mapping of `fd` that are code of ELF files in it, such as an archive's.
void code_search_members(int fd, struct code_part mapping, struct code_parts *out);

// Adds the pages of `mapping` whose bytes are those that `file` has for their addresses. `anchor`
// is any mapping of the file in that process, and `memory_fd` is the process's memory.
void code_search_copies(const struct elf_file *file, struct code_part anchor, int memory_fd,
			struct code_part mapping, struct code_parts *out);
