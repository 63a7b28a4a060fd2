#include "elf/section_set.h"

static bool add_section(Elf *elf, size_t name, uint32_t type, const void *bytes, size_t size)
{
	Elf_Scn *section = elf_newscn(elf);
	Elf64_Shdr *header = elf64_getshdr(section);
	Elf_Data *data = elf_newdata(section);

	if (!header || !data)
		return false;
	*header = (Elf64_Shdr){ .sh_name = (uint32_t)name, .sh_type = type, .sh_size = size };
	data->d_buf = (void *)bytes;
	data->d_size = size;
	return true;
}

Elf *section_set_open(uint16_t machine, const section_name *names, const struct section *sections,
		      size_t count)
{
	size_t names_size = count * sizeof(*names);

	// libelf wants a descriptor for a new file, but uses it only to write that file out.
	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(STDERR_FILENO, ELF_C_WRITE, NULL);
	Elf64_Ehdr *header = elf64_newehdr(elf);
	// The section of names has an empty name itself.
	bool is_whole = header && add_section(elf, names_size - 1, SHT_STRTAB, names, names_size);

	for (size_t i = 0; is_whole && i < count; i++)
		is_whole = !sections[i].size || add_section(elf, i * sizeof(*names), SHT_PROGBITS,
							    sections[i].bytes, sections[i].size);
	if (!is_whole) {
		elf_end(elf);
		return NULL;
	}
	header->e_ident[EI_CLASS] = ELFCLASS64;
	header->e_ident[EI_DATA] = HOST_BYTE_ORDER;
	header->e_machine = machine;
	header->e_shstrndx = 1;
	return elf;
}
