// The function symbols that cover a batch of addresses, gathered from one or more tables.
#pragma once

#include "elf/address_batch.h"
#include "elf/fde_index.h"
#include "elf/symtab.h"

struct symbol_matches;

struct symbol_matches *symbol_matches_create(struct address_batch batch);
void symbol_matches_destroy(struct symbol_matches *matches);
DEFINE_AUTO(symbol_matches);

void symbol_matches_add(struct symbol_matches *matches, const struct symbol_table *table);
// One with a size that no table lists.
void symbol_matches_add_one(struct symbol_matches *matches, const struct symbol *symbol);

// Function symbols that have the same start and size, by name.
struct symbol_group {
	const struct symbol *items;
	size_t count;
};

// The group of a symbol that symbol_matches_get() gave. It lasts until another table is added.
struct symbol_group symbol_matches_group(const struct symbol_matches *matches,
					 const struct symbol *symbol);

// The symbol of the address at `position`, or NULL. One without a size is believed only as far as
// its section, the next symbol and the unwind tables allow.
const struct symbol *symbol_matches_get(const struct symbol_matches *matches, size_t position,
					const struct fde_index *functions);
