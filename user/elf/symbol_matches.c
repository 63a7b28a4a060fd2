#include "elf/symbol_matches.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "base/vec.h"

#define STRETCHES 4096

struct match {
	struct symbol covering;	 // the innermost one whose size takes in the address
	struct symbol nearest;	 // the last one that starts at or before it
	uint64_t nearest_limit;	 // where the section of `nearest` ends
	bool nearest_is_certain; // no function that its table leaves out can follow it
};

struct symbol_matches {
	struct address_batch batch;
	struct match *items;
	// For each stretch of addresses from the batch's first, the position at which it begins.
	uint32_t *stretches;
	unsigned stretch_bits;
	VEC(struct symbol) functions; // all that cover an address, sorted
};

static void divide_batch(struct symbol_matches *matches)
{
	const uint64_t *addrs = matches->batch.elf_addrs;
	uint64_t span = addrs[matches->batch.count - 1] - addrs[0];

	while (span >> matches->stretch_bits >= STRETCHES)
		matches->stretch_bits++;
	matches->stretches = mem_alloc(STRETCHES + 1, sizeof(*matches->stretches));
	for (size_t i = 0; i < matches->batch.count; i++)
		matches->stretches[((addrs[i] - addrs[0]) >> matches->stretch_bits) + 1]++;
	for (size_t i = 0; i < STRETCHES; i++)
		matches->stretches[i + 1] += matches->stretches[i];
}

// As batch_seek(). A table is in no order, and most of its symbols fall in an empty stretch.
static size_t seek(const struct symbol_matches *matches, uint64_t elf_addr)
{
	struct address_batch batch = matches->batch;

	if (!batch.count || elf_addr <= batch.elf_addrs[0])
		return 0;
	uint64_t stretch = (elf_addr - batch.elf_addrs[0]) >> matches->stretch_bits;

	if (stretch >= STRETCHES)
		return batch.count;
	const uint32_t *first = &matches->stretches[stretch];

	return first[0] +
	       batch_seek((struct address_batch){ batch.elf_addrs + first[0], first[1] - first[0] },
			  elf_addr);
}

struct symbol_matches *symbol_matches_create(struct address_batch batch)
{
	struct symbol_matches *matches = NEW(struct symbol_matches);

	matches->batch = batch;
	matches->items = mem_alloc(batch.count, sizeof(*matches->items));
	if (batch.count)
		divide_batch(matches);
	return matches;
}

void symbol_matches_destroy(struct symbol_matches *matches)
{
	if (!matches)
		return;
	free(matches->items);
	free(matches->stretches);
	VEC_FREE(&matches->functions);
	free(matches);
}

static bool is_closer(const struct symbol *candidate, const struct symbol *current)
{
	if (!current->alias.name || candidate->start != current->start)
		return !current->alias.name || candidate->start > current->start;
	if (!candidate->size != !current->size)
		return candidate->size != 0;
	return alias_is_better(&candidate->alias, &current->alias);
}

// Where the symbol's section ends, or 0 if that holds no code.
static uint64_t code_limit(const struct symbol_table *table, const GElf_Sym *symbol)
{
	GElf_Shdr header;

	if (!gelf_getshdr(elf_getscn(elf_file_handle(table->file), symbol->st_shndx), &header) ||
	    !(header.sh_flags & SHF_EXECINSTR))
		return 0;
	return header.sh_addr + header.sh_size;
}

static bool is_code(const struct symbol_table *table, const GElf_Sym *symbol, const char *name)
{
	int type = GELF_ST_TYPE(symbol->st_info);

	if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS)
		return false;
	if (type == STT_FUNC || type == STT_GNU_IFUNC)
		return true;
	// Assembly labels count, but for the assembler's own: $x, $d, .L1.
	return type == STT_NOTYPE && code_limit(table, symbol) && name[0] != '$' && name[0] != '.';
}

// `first` is the position of the first address from the symbol's start on.
static void cover(struct symbol_matches *matches, size_t first, const struct symbol *symbol)
{
	struct address_batch batch = matches->batch;

	for (size_t i = first; i < batch.count && batch.elf_addrs[i] - symbol->start < symbol->size;
	     i++) {
		if (is_closer(symbol, &matches->items[i].covering))
			matches->items[i].covering = *symbol;
	}
}

void symbol_matches_add_one(struct symbol_matches *matches, const struct symbol *symbol)
{
	cover(matches, seek(matches, symbol->start), symbol);
}

static void offer(struct symbol_matches *matches, const struct symbol_table *table,
		  const GElf_Sym *entry, const char *name)
{
	struct address_batch batch = matches->batch;
	struct symbol symbol = symbol_from_entry(entry, name);
	size_t first = seek(matches, symbol.start);

	cover(matches, first, &symbol);
	if (first < batch.count && batch.elf_addrs[first] - symbol.start < symbol.size &&
	    !symbol.alias.is_marker)
		VEC_PUSH(&matches->functions, symbol);
	struct match *match = &matches->items[first];

	if (first < batch.count && is_closer(&symbol, &match->nearest)) {
		match->nearest = symbol;
		match->nearest_limit = symbol.size ? 0 : code_limit(table, entry);
		match->nearest_is_certain = table->is_complete;
	}
}

// NULL unless they can be read in place, which is several times as fast as asking libelf.
static const Elf64_Sym *native_entries(const struct symbol_table *table)
{
	if (!table->count || elf_file_is_32_bit(table->file) ||
	    table->symbols->d_type != ELF_T_SYM ||
	    (uintptr_t)table->symbols->d_buf % _Alignof(Elf64_Sym))
		return NULL;
	return table->symbols->d_buf;
}

static bool may_matter(const struct symbol_matches *matches, const Elf64_Sym *entry)
{
	size_t first = seek(matches, entry->st_value);

	return first < matches->batch.count &&
	       (entry->st_value >= matches->items[first].nearest.start ||
		matches->batch.elf_addrs[first] - entry->st_value < entry->st_size);
}

static int compare_extents(const struct symbol *a, const struct symbol *b)
{
	return COMPARE(a->start, b->start) ?: COMPARE(a->size, b->size);
}

static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left;
	const struct symbol *b = right;

	return compare_extents(a, b) ?: strcmp(a->alias.name, b->alias.name);
}

void symbol_matches_add(struct symbol_matches *matches, const struct symbol_table *table)
{
	const Elf64_Sym *native = native_entries(table);

	for (size_t i = 0; i < table->count; i++) {
		if (native && !may_matter(matches, &native[i]))
			continue;
		GElf_Sym entry;
		const char *name = symbol_table_get(table, i, &entry);

		if (name && is_code(table, &entry, name))
			offer(matches, table, &entry, name);
	}
	VEC_SORT(&matches->functions, compare_symbols);
	// Each symbol was offered as the nearest only to the first address after it.
	for (size_t i = 1; i < matches->batch.count; i++) {
		struct match before = matches->items[i - 1];

		if (before.nearest.alias.name &&
		    is_closer(&before.nearest, &matches->items[i].nearest)) {
			before.covering = matches->items[i].covering;
			matches->items[i] = before;
		}
	}
}

// How many of the functions come before the symbol's group, or with `order` 1 before its end.
static size_t count_before(const struct symbol_matches *matches, const struct symbol *symbol,
			   int order)
{
	size_t low = 0;

	for (size_t high = matches->functions.count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (compare_extents(&matches->functions.items[middle], symbol) < order)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct symbol_group symbol_matches_group(const struct symbol_matches *matches,
					 const struct symbol *symbol)
{
	size_t first = count_before(matches, symbol, 0);

	return (struct symbol_group){ matches->functions.items + first,
				      count_before(matches, symbol, 1) - first };
}

const struct symbol *symbol_matches_get(const struct symbol_matches *matches, size_t position,
					const struct fde_index *functions)
{
	const struct match *match = &matches->items[position];
	uint64_t elf_addr = matches->batch.elf_addrs[position];
	uint64_t start;
	uint64_t end;

	if (match->covering.alias.name)
		return &match->covering;
	if (elf_addr >= match->nearest_limit)
		return NULL;
	bool described = fde_index_find(functions, elf_addr, &start, &end);

	if (start > match->nearest.start)
		return NULL;
	return described || match->nearest_is_certain ? &match->nearest : NULL;
}
