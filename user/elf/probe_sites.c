#include "elf/probe_sites.h"

#include "base/numbers.h"
#include "elf/symtab.h"

#define NOTE_OWNER "stapsdt"
#define NOTE_TYPE 3

static bool find_offset(const struct elf_file *file, uint64_t elf_addr, uint64_t *file_offset)
{
	const uint8_t *bytes = elf_file_bytes_at(file, elf_addr, &(size_t){ 0 });

	*file_offset = bytes ? (uint64_t)(bytes - elf_file_bytes(file, &(size_t){ 0 })) : 0;
	return bytes;
}

void probe_sites_of_functions(const struct elf_file *file, probe_site_visitor visit, void *context)
{
	static const uint32_t types[] = { SHT_DYNSYM, SHT_SYMTAB };
	struct symbol_table table;
	GElf_Sym symbol;

	for (size_t type = 0; type < ARRAY_LEN(types); type++) {
		symbol_table_open(file, types[type], &table);
		for (size_t i = 0; i < table.count; i++) {
			struct elf_probe_site site = { .name = symbol_table_get(&table, i,
										&symbol) };

			if (!site.name || symbol.st_shndx == SHN_UNDEF)
				continue;
			site.bytes = symbol.st_size;
			site.is_indirect = GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC;
			if ((site.is_indirect || GELF_ST_TYPE(symbol.st_info) == STT_FUNC) &&
			    find_offset(file, symbol.st_value, &site.file_offset))
				visit(context, &site);
		}
	}
}

static uint64_t read_address(struct cursor *note, const struct elf_file *file)
{
	return elf_file_is_32_bit(file) ? CURSOR_READ(note, uint32_t) : CURSOR_READ(note, uint64_t);
}

static void visit_note(const struct elf_file *file, struct cursor note, probe_site_visitor visit,
		       void *context)
{
	uint64_t probe_addr = read_address(&note, file);
	uint64_t base_addr = read_address(&note, file);
	uint64_t semaphore_addr = read_address(&note, file);
	struct elf_probe_site site = { .provider = cursor_string(&note) };
	GElf_Shdr base;
	// A tool that has moved the file's addresses has left the notes as they were.
	uint64_t moved = elf_file_section_header(file, ".stapsdt.base", &base)
				 ? base.sh_addr - base_addr
				 : 0;

	site.name = cursor_string(&note);
	if (!note.failed && find_offset(file, probe_addr + moved, &site.file_offset) &&
	    (!semaphore_addr || find_offset(file, semaphore_addr + moved, &site.semaphore_offset)))
		visit(context, &site);
}

void probe_sites_of_notes(const struct elf_file *file, probe_site_visitor visit, void *context)
{
	Elf_Scn *section = elf_file_section(file, ".note.stapsdt", NULL);
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
	size_t owner;
	size_t body;
	GElf_Nhdr header;

	for (size_t next = 0; data && (next = gelf_getnote(data, next, &header, &owner, &body));) {
		const char *bytes = data->d_buf;

		if (header.n_type == NOTE_TYPE && header.n_namesz == sizeof(NOTE_OWNER) &&
		    !memcmp(bytes + owner, NOTE_OWNER, sizeof(NOTE_OWNER)))
			visit_note(file, cursor_over(bytes + body, header.n_descsz), visit,
				   context);
	}
}
