// The symbol tables of a file, also when it has no section headers.
#pragma once

#include "elf/alias.h"
#include "elf/elf_file.h"

// One symbol table of a file. All zeros is an empty one.
struct symbol_table {
	const struct elf_file *file;
	Elf_Data *symbols;
	size_t count;
	const char *names;
	size_t names_size;
	bool is_complete; // it lists static functions too
};

// `type` is SHT_SYMTAB or SHT_DYNSYM. False, and an empty table, if the file has none.
bool symbol_table_open(const struct elf_file *file, uint32_t type, struct symbol_table *out);
// Returns the name, or NULL if there is no such symbol or it has no name.
const char *symbol_table_get(const struct symbol_table *table, size_t index, GElf_Sym *symbol);
// All zeros if no symbol of that name is defined there.
GElf_Sym symbol_table_find(const struct symbol_table *table, const char *wanted);
// By the GNU hash table alone, which touches little of a large file. So it may rarely be wrong
// about a name that is absent, and gives false for a file without that table.
bool symbol_may_be_exported(const struct elf_file *file, const char *name);

struct symbol {
	struct alias alias; // the name lasts as long as its file, and may end in a version
	uint64_t start;
	uint64_t size; // 0 if its table does not say
};

struct symbol symbol_from_entry(const GElf_Sym *entry, const char *name);
