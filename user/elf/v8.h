// V8's builtins: the part of its file that its own compilers have made. They have no unwind tables.
#pragma once

#include "elf/symbol_matches.h"

bool v8_is_in(const struct elf_file *file);
// A stripped file has no names for them, so they get one together.
void v8_name_builtins(const struct elf_file *file, const struct fde_index *functions,
		      struct address_batch batch, struct symbol_matches *matches);
