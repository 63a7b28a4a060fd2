// Which linker made a file, as far as that matters for reading it.
#pragma once

#include "elf/elf_file.h"

enum linker {
	LINKER_UNKNOWN, // the section for a mark has been stripped
	LINKER_GNU,	// leaves no mark, and folds no code
	LINKER_GOLD,
	LINKER_LLD,
	LINKER_MOLD,
};

// `file` may be null. Of the answers for a binary and its debug file, the greater says more.
enum linker linker_of(const struct elf_file *file);
