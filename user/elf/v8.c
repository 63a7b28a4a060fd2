#include "elf/v8.h"

#include "base/numbers.h"
#include "base/text.h"

#define MIN_BUILTINS_BYTES MIB

bool v8_is_in(const struct elf_file *file)
{
	struct symbol_table table;
	GElf_Sym symbol;

	symbol_table_open(file, SHT_DYNSYM, &table);
	for (size_t i = 0; i < table.count; i++) {
		const char *name = symbol_table_get(&table, i, &symbol);

		if (name && symbol.st_shndx != SHN_UNDEF &&
		    text_starts_with(name, "_ZN2v87Isolate"))
			return true;
	}
	return false;
}

void v8_name_builtins(const struct elf_file *file, const struct fde_index *functions,
		      struct address_batch batch, struct symbol_matches *matches)
{
	GElf_Sym entry = { .st_info = GELF_ST_INFO(STB_LOCAL, STT_FUNC) };
	uint64_t end = 0;

	for (size_t i = 0; i < batch.count; i++) {
		if (batch.elf_addrs[i] < end ||
		    fde_index_find(functions, batch.elf_addrs[i], &entry.st_value, &end) ||
		    !entry.st_value || end == UINT64_MAX ||
		    end - entry.st_value < MIN_BUILTINS_BYTES)
			continue;
		if (!v8_is_in(file))
			return;
		entry.st_size = end - entry.st_value;
		const struct symbol symbol = symbol_from_entry(&entry, "[V8 builtins]");

		symbol_matches_add_one(matches, &symbol);
	}
}
