// In many kernels the vDSO's exports are one jump each, to code that has no symbol.
#pragma once

#include "elf/symbol_matches.h"

// If `exports` are a vDSO's, gives each such target the name of the export that jumps to it.
void vdso_name_jump_targets(const struct symbol_table *exports, const struct fde_index *functions,
			    struct symbol_matches *matches);
