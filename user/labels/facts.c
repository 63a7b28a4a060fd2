#include "labels/facts.h"

#include "base/numbers.h"
#include "elf/go_module.h"
#include "elf/relocations.h"
#include "elf/symtab.h"
#include "include/labels.h"

// Only a program that can set labels has this function.
#define GO_SETTER "pprof.runtime_setProfLabel"
#define MAX_GO_NAMES_BYTES (32 * MIB)
#define GO_VERSION_OFFSET 33
#define FIRST_GO_WITH_LIST 24
#define MAX_NAME_COPIES 8

// Go keeps the fields of its types for reflection, stripped or not. Each is these three words.
struct go_field {
	uint64_t name;
	uint64_t type;
	uint64_t offset;
};

struct go_reader {
	const struct elf_file *file;
	struct relocations relocations;
};

static void go_reader_free(struct go_reader *reader)
{
	relocations_free(&reader->relocations);
}

static struct go_field read_field(const struct go_reader *reader, uint64_t elf_addr)
{
	struct cursor cursor = elf_file_cursor_at(reader->file, elf_addr);
	struct go_field field = CURSOR_READ(&cursor, struct go_field);
	const struct relocation *relocation = relocations_find(&reader->relocations, elf_addr);

	field.name = relocation ? relocation->addend : field.name;
	return field;
}

// A name is a byte of flags, its length and its letters.
static bool has_name(const struct go_reader *reader, struct go_field field, const char *name)
{
	struct cursor cursor = elf_file_cursor_at(reader->file, field.name);
	const char *bytes = cursor_take(&cursor, 2 + strlen(name));

	return bytes && bytes[1] == (char)strlen(name) && !memcmp(bytes + 2, name, strlen(name));
}

// Calls `visit` with the address of each copy of those bytes, until it returns one that is not 0.
static uint64_t search(const struct go_reader *reader, const void *bytes, size_t size,
		       uint64_t (*visit)(const struct go_reader *reader, uint64_t elf_addr,
					 const char *next),
		       const char *next)
{
	size_t count;
	size_t copies = 0;

	for (const GElf_Phdr *segment = elf_file_segments(reader->file, &count); count--;
	     segment++) {
		size_t left = 0;
		const uint8_t *start =
			segment->p_type == PT_LOAD
				? elf_file_bytes_at(reader->file, segment->p_vaddr, &left)
				: NULL;

		for (const uint8_t *at = start;
		     at && (at = memmem(at, left - (size_t)(at - start), bytes, size)) &&
		     copies++ < MAX_NAME_COPIES;
		     at++) {
			uint64_t found =
				visit(reader, segment->p_vaddr + (uint64_t)(at - start), next);

			if (found)
				return found;
		}
	}
	return 0;
}

static uint64_t try_field(const struct go_reader *reader, uint64_t elf_addr, const char *next)
{
	return has_name(reader, read_field(reader, elf_addr + sizeof(struct go_field)), next)
		       ? elf_addr
		       : 0;
}

static uint64_t try_name(const struct go_reader *reader, uint64_t name_addr, const char *next)
{
	VEC_FOREACH(relocation, &reader->relocations.sorted) {
		if (relocation->addend == name_addr &&
		    try_field(reader, relocation->elf_addr, next))
			return relocation->elf_addr;
	}
	return search(reader, &name_addr, sizeof(name_addr), try_field, next);
}

// The address of the field with that name which has the other after it, or 0.
static uint64_t find_field(const struct go_reader *reader, const char *name, const char *next)
{
	AUTO_FREE char *bytes = mem_printf("%c%c%s", 0, (int)strlen(name), name);

	return search(reader, bytes, 2 + strlen(name), try_name, next);
}

static unsigned long go_minor_version(const struct elf_file *file)
{
	GElf_Shdr header = { 0 };
	char version[16] = "";

	if (!elf_file_section(file, ".go.buildinfo", &header))
		return 0;
	struct cursor cursor = elf_file_cursor_at(file, header.sh_addr + GO_VERSION_OFFSET);

	cursor_read(&cursor, version, sizeof(version) - 1);
	const char *minor = strstr(version, "go1.");

	return minor ? strtoul(minor + strlen("go1."), NULL, 10) : 0;
}

static void find_go_labels(const struct elf_file *file, struct label_facts *facts)
{
	AUTO(go_reader_free) struct go_reader reader = { .file = file };
	unsigned long minor = go_minor_version(file);
	struct go_module module;
	size_t size = 0;
	const uint8_t *names = minor && go_module_find(file, &module)
				       ? elf_file_bytes_at(file, module.table, &size)
				       : NULL;

	if (!names || !memmem(names, MIN(size, MAX_GO_NAMES_BYTES), GO_SETTER, strlen(GO_SETTER)))
		return;
	relocations_read(file, 0, UINT64_MAX, &reader.relocations);
	uint64_t before_labels = find_field(&reader, "cgoCtxt", "labels");
	uint64_t curg = find_field(&reader, "curg", "caughtsig");
	// Go 1.18 has a flag in the lowest bit.
	int shift = minor == 18;

	if (!before_labels || !curg)
		return;
	facts->go_labels = minor < FIRST_GO_WITH_LIST ? GO_LABELS_IN_MAP : GO_LABELS_IN_LIST;
	facts->curg_offset = (uint32_t)(read_field(&reader, curg).offset >> shift);
	facts->labels_offset =
		(uint32_t)(read_field(&reader, before_labels + sizeof(struct go_field)).offset >>
			   shift);
}

static const GElf_Phdr *find_segment(const struct elf_file *file, uint32_t type, uint32_t flags)
{
	size_t count;

	for (const GElf_Phdr *segment = elf_file_segments(file, &count); count--; segment++) {
		if (segment->p_type == type && (segment->p_flags & flags) == flags)
			return segment;
	}
	return NULL;
}

// A program's variables are below the thread pointer on x86-64, and above two words on arm64.
static int64_t fixed_offset(const struct elf_file *file, const GElf_Phdr *block, uint64_t within)
{
	uint64_t mask = MAX(block->p_align, 1) - 1;

	if (elf_file_header(file)->e_machine == EM_AARCH64)
		return (int64_t)(within + 16 + ((block->p_vaddr - 16) & mask));
	return (int64_t)(within - block->p_memsz - (-(block->p_vaddr + block->p_memsz) & mask));
}

static enum trace_access access_of(uint32_t relocation_type)
{
	switch (relocation_type) {
	case R_X86_64_TPOFF64:
	case R_AARCH64_TLS_TPREL:
		return TRACE_BY_OFFSET;
	case R_X86_64_DTPMOD64:
	case R_AARCH64_TLS_DTPMOD:
		return TRACE_BY_MODULE;
	case R_X86_64_TLSDESC:
	case R_AARCH64_TLSDESC:
		return TRACE_BY_DESCRIPTOR;
	default:
		return TRACE_ABSENT;
	}
}

static void find_trace(const struct elf_file *file, struct label_facts *facts)
{
	const GElf_Phdr *block = find_segment(file, PT_TLS, 0);
	const GElf_Phdr *code = find_segment(file, PT_LOAD, PF_X);
	bool is_program = elf_file_header(file)->e_type == ET_EXEC ||
			  (elf_file_dynamic_value(file, DT_FLAGS_1) & DF_1_PIE);
	AUTO(relocations_free) struct relocations relocations = { 0 };
	struct symbol_table table = { 0 };
	GElf_Sym symbol;

	if (!block || !code)
		return;
	// A program exports it only if it was linked to.
	if (symbol_may_be_exported(file, TRACE_VARIABLE))
		symbol_table_open(file, SHT_DYNSYM, &table);
	symbol = symbol_table_find(&table, TRACE_VARIABLE);
	if (!symbol.st_info && is_program && symbol_table_open(file, SHT_SYMTAB, &table))
		symbol = symbol_table_find(&table, TRACE_VARIABLE);
	if (GELF_ST_TYPE(symbol.st_info) != STT_TLS)
		return;
	facts->trace_offset =
		is_program ? fixed_offset(file, block, symbol.st_value) : (int64_t)symbol.st_value;
	facts->trace_access = is_program ? TRACE_FIXED : TRACE_ABSENT;
	if (!is_program)
		relocations_read(file, 0, UINT64_MAX, &relocations);
	VEC_FOREACH(relocation, &relocations.sorted) {
		const char *name = relocation->symbol ? symbol_table_get(&table, relocation->symbol,
									 &(GElf_Sym){ 0 })
						      : NULL;
		enum trace_access access = access_of(relocation->type);

		if (access &&
		    (name ? !strcmp(name, TRACE_VARIABLE)
			  : access == TRACE_BY_MODULE || relocation->addend == symbol.st_value)) {
			facts->trace_access = access;
			facts->slot_distance =
				relocation->elf_addr - (code->p_vaddr - code->p_offset);
		}
	}
}

struct label_facts label_facts_of(const struct elf_file *file)
{
	struct label_facts facts = { 0 };

	if (elf_file_is_32_bit(file))
		return facts;
	find_go_labels(file, &facts);
	find_trace(file, &facts);
	return facts;
}
