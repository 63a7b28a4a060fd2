#include "elf/relocations.h"

#include "base/numbers.h"

static int compare_relocations(const void *a, const void *b)
{
	return COMPARE(((const struct relocation *)a)->elf_addr,
		       ((const struct relocation *)b)->elf_addr);
}

static bool read_one(Elf_Data *data, int index, GElf_Rela *out)
{
	GElf_Rel plain;

	if (data->d_type == ELF_T_RELA)
		return gelf_getrela(data, index, out);
	if (!gelf_getrel(data, index, &plain))
		return false;
	*out = (GElf_Rela){ .r_offset = plain.r_offset, .r_info = plain.r_info };
	return true;
}

static void add_section(Elf_Scn *section, uint64_t start, uint64_t end, struct relocations *out)
{
	GElf_Shdr header;
	GElf_Rela entry;

	if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_ALLOC) ||
	    (header.sh_type != SHT_RELA && header.sh_type != SHT_REL))
		return;
	Elf_Data *data = elf_getdata(section, NULL);

	for (int i = 0; data && read_one(data, i, &entry); i++) {
		if (entry.r_offset >= start && entry.r_offset < end)
			VEC_PUSH(&out->sorted, { entry.r_offset, (uint64_t)entry.r_addend,
						 (uint32_t)GELF_R_SYM(entry.r_info),
						 (uint32_t)GELF_R_TYPE(entry.r_info) });
	}
}

void relocations_read(const struct elf_file *file, uint64_t start, uint64_t end,
		      struct relocations *out)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf_file_handle(file), section));)
		add_section(section, start, end, out);
	VEC_SORT(&out->sorted, compare_relocations);
}

void relocations_read_section(Elf_Scn *section, uint64_t start, uint64_t end,
			      struct relocations *out)
{
	add_section(section, start, end, out);
	VEC_SORT(&out->sorted, compare_relocations);
}

void relocations_free(struct relocations *relocations)
{
	VEC_FREE(&relocations->sorted);
}

const struct relocation *relocations_find(const struct relocations *relocations, uint64_t elf_addr)
{
	struct relocation key = { .elf_addr = elf_addr };

	if (!relocations->sorted.count)
		return NULL;
	return bsearch(&key, relocations->sorted.items, relocations->sorted.count, sizeof(key),
		       compare_relocations);
}
