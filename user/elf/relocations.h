// The relocations that are applied when a file is loaded, by the address that each one fills.
#pragma once

#include "base/vec.h"
#include "elf/elf_file.h"

struct relocation {
	uint64_t elf_addr;
	uint64_t addend;
	uint32_t symbol; // in .dynsym, or 0
	uint32_t type;
};

struct relocations {
	VEC(struct relocation) sorted;
};

// Keeps those that fill an address in [start, end).
void relocations_read(const struct elf_file *file, uint64_t start, uint64_t end,
		      struct relocations *out);
// The same from one section, which may be null.
void relocations_read_section(Elf_Scn *section, uint64_t start, uint64_t end,
			      struct relocations *out);
void relocations_free(struct relocations *relocations);
const struct relocation *relocations_find(const struct relocations *relocations, uint64_t elf_addr);
