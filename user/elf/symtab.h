// The function symbols that cover a batch of addresses, gathered from one or more tables.
#pragma once

#include "elf/address_batch.h"
#include "elf/alias.h"
#include "elf/fde_index.h"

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

struct symbol {
	struct alias alias; // the name lasts as long as its file, and may end in a version
	uint64_t start;
	uint64_t size; // 0 if its table does not say
};

struct symbol symbol_from_entry(const GElf_Sym *entry, const char *name);

struct symbol_matches;

struct symbol_matches *symbol_matches_create(struct address_batch batch);
void symbol_matches_destroy(struct symbol_matches *matches);
DEFINE_AUTO(symbol_matches);

void symbol_matches_add(struct symbol_matches *matches, const struct symbol_table *table);
// One with a size that no table lists.
void symbol_matches_add_one(struct symbol_matches *matches, const struct symbol *symbol);

// The symbol of the address at `position`, or NULL. One without a size is believed only as far as
// its section, the next symbol and the unwind tables allow.
const struct symbol *symbol_matches_get(const struct symbol_matches *matches, size_t position,
					const struct fde_index *functions);
