// The stubs through which a file calls other files and its own ifuncs.
#pragma once

#include "elf/address_batch.h"
#include "elf/symtab.h"

// Calls `found` for each address that is inside a PLT. `target` is the function that the stub
// leads to, or NULL for the PLT's header and stubs of an unknown shape. `symbols` is the file's
// fullest table, in which ifuncs are looked up.
void plt_find_stubs(const struct elf_file *file, const struct symbol_table *symbols,
		    struct address_batch batch,
		    void (*found)(void *context, size_t position, const char *target),
		    void *context);
