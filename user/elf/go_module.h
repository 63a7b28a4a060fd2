// Where the runtime of Go 1.18 or later keeps its function table, which survives stripping.
#pragma once

#include "elf/elf_file.h"

// The first word of the table.
#define GO_1_18_MAGIC 0xfffffff0
#define GO_1_20_MAGIC 0xfffffff1

// All are ELF addresses.
struct go_module {
	uint64_t table;
	uint64_t text;	   // what functions' offsets count from
	uint64_t funcdata; // what the offsets of inline trees count from
};

// Quickly false for a file with no Go in it.
bool go_module_find(const struct elf_file *file, struct go_module *out);
