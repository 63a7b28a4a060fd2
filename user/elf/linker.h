// Which linker made a file, as far as that matters for reading it.
#pragma once

#include "elf/elf_file.h"

enum linker {
	LINKER_OTHER, // GNU ld, which folds no code, or one that left no mark
	LINKER_GOLD,
	LINKER_LLD,
	LINKER_MOLD,
};

// `file` may be null.
enum linker linker_of(const struct elf_file *file);
