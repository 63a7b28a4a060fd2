#include "elf/symtab.h"

#include "base/numbers.h"

static Elf_Scn *find_by_type(Elf *elf, uint32_t type, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (gelf_getshdr(section, header) && header->sh_type == type)
			return section;
	}
	return NULL;
}

static bool find_in_sections(uint32_t type, struct symbol_table *table)
{
	Elf *elf = elf_file_handle(table->file);
	GElf_Shdr header;
	Elf_Scn *section = find_by_type(elf, type, &header);
	Elf_Data *names = section ? elf_getdata(elf_getscn(elf, header.sh_link), NULL) : NULL;

	if (!names)
		return false;
	table->symbols = elf_getdata(section, NULL);
	table->names = names->d_buf;
	table->names_size = names->d_size;
	return true;
}

// For a file without section headers. Nothing says how many symbols there are, but every linker
// starts another table that the dynamic section names right after them.
static bool find_in_dynamic_segment(struct symbol_table *table)
{
	static const int64_t neighbours[] = { DT_STRTAB, DT_VERSYM, DT_GNU_HASH, DT_HASH,
					      DT_VERDEF };
	const struct elf_file *file = table->file;
	uint64_t start = elf_file_dynamic_value(file, DT_SYMTAB);
	size_t file_size;
	size_t size;
	const uint8_t *symbols = elf_file_bytes_at(file, start, &size);

	if (!start || !symbols)
		return false;
	for (size_t i = 0; i < ARRAY_LEN(neighbours); i++) {
		uint64_t next = elf_file_dynamic_value(file, neighbours[i]);

		if (next > start && next - start < size)
			size = next - start;
	}
	table->symbols = elf_getdata_rawchunk(
		elf_file_handle(file), symbols - elf_file_bytes(file, &file_size), size, ELF_T_SYM);
	table->names = (const char *)elf_file_bytes_at(
		file, elf_file_dynamic_value(file, DT_STRTAB), &size);
	table->names_size = MIN(size, elf_file_dynamic_value(file, DT_STRSZ));
	return true;
}

bool symbol_table_open(const struct elf_file *file, uint32_t type, struct symbol_table *out)
{
	struct symbol_table table = { .file = file, .is_complete = type == SHT_SYMTAB };
	bool found = find_in_sections(type, &table) ||
		     (type == SHT_DYNSYM && find_in_dynamic_segment(&table));

	*out = (struct symbol_table){ 0 };
	if (!found || !table.symbols || !table.names || !table.names_size ||
	    table.names[table.names_size - 1])
		return false;
	table.count =
		table.symbols->d_size / gelf_fsize(elf_file_handle(file), ELF_T_SYM, 1, EV_CURRENT);
	*out = table;
	return true;
}

const char *symbol_table_get(const struct symbol_table *table, size_t index, GElf_Sym *symbol)
{
	if (index >= table->count || !gelf_getsym(table->symbols, (int)index, symbol) ||
	    !symbol->st_name || symbol->st_name >= table->names_size)
		return NULL;
	return table->names + symbol->st_name;
}

struct symbol symbol_from_entry(const GElf_Sym *entry, const char *name)
{
	return (struct symbol){
		.alias.name = name,
		.alias.is_marker = GELF_ST_TYPE(entry->st_info) != STT_FUNC,
		.alias.is_local = GELF_ST_BIND(entry->st_info) == STB_LOCAL,
		.alias.is_weak = GELF_ST_BIND(entry->st_info) == STB_WEAK,
		.start = entry->st_value,
		.size = entry->st_size,
	};
}

GElf_Sym symbol_table_find(const struct symbol_table *table, const char *wanted)
{
	GElf_Sym symbol;

	for (size_t i = 0; i < table->count; i++) {
		const char *name = symbol_table_get(table, i, &symbol);

		if (name && symbol.st_shndx != SHN_UNDEF && !strcmp(name, wanted))
			return symbol;
	}
	return (GElf_Sym){ 0 };
}

bool symbol_may_be_exported(const struct elf_file *file, const char *name)
{
	uint64_t table_addr = elf_file_dynamic_value(file, DT_GNU_HASH);
	struct cursor table = elf_file_cursor_at(file, table_addr);
	uint32_t hash = (uint32_t)elf_gnu_hash(name);
	size_t bucket_count = CURSOR_READ(&table, uint32_t);
	uint32_t first_hashed = CURSOR_READ(&table, uint32_t);
	size_t filter_words = CURSOR_READ(&table, uint32_t);

	if (!table_addr || !bucket_count || elf_file_is_32_bit(file))
		return false;
	cursor_take(&table, sizeof(uint32_t) + filter_words * sizeof(uint64_t) +
				    hash % bucket_count * sizeof(uint32_t));
	uint32_t first = CURSOR_READ(&table, uint32_t);

	cursor_take(&table, (bucket_count - hash % bucket_count - 1 + (first - first_hashed)) *
				    sizeof(uint32_t));
	// The low bit of a hash ends its bucket's chain.
	for (uint32_t listed = 0; first >= first_hashed && !table.failed && !(listed & 1);) {
		listed = CURSOR_READ(&table, uint32_t);
		if (listed >> 1 == hash >> 1)
			return true;
	}
	return false;
}
