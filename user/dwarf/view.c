#include "dwarf/view.h"

#include <string.h>

#define HOST_BYTE_ORDER (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? ELFDATA2LSB : ELFDATA2MSB)

// Laid out so that it can serve as a section of names.
static const char names[DEBUG_SECTION_COUNT][24] = {
	[DEBUG_INFO] = ".debug_info",	      [DEBUG_ABBREV] = ".debug_abbrev",
	[DEBUG_STR] = ".debug_str",	      [DEBUG_STR_OFFSETS] = ".debug_str_offsets",
	[DEBUG_RNGLISTS] = ".debug_rnglists", [DEBUG_RANGES] = ".debug_ranges",
	[DEBUG_ADDR] = ".debug_addr",	      [DEBUG_ARANGES] = ".debug_aranges",
	[DEBUG_LINE] = ".debug_line",	      [DEBUG_LINE_STR] = ".debug_line_str",
};

int dwarf_sections_load(const struct elf_file *file, bool is_split, struct dwarf_sections *out,
			struct error *err)
{
	for (int i = 0; i < (is_split ? DEBUG_RANGES : DEBUG_SECTION_COUNT); i++) {
		char name[sizeof(names[i]) + sizeof(".dwo")];

		stpcpy(stpcpy(name, names[i]), is_split ? ".dwo" : "");
		int ret =
			section_exists(file, name) ? section_load(file, name, &out->at[i], err) : 0;

		if (ret)
			return ret;
	}
	return 0;
}

void dwarf_sections_release(struct dwarf_sections *sections)
{
	for (int i = 0; i < DEBUG_SECTION_COUNT; i++)
		section_release(&sections->at[i]);
}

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

static bool describe(Elf *elf, const struct dwarf_sections *sections)
{
	Elf64_Ehdr *header = elf64_newehdr(elf);

	// The section of names has an empty name itself.
	if (!header || !add_section(elf, sizeof(names) - 1, SHT_STRTAB, names, sizeof(names)))
		return false;
	header->e_ident[EI_CLASS] = ELFCLASS64;
	header->e_ident[EI_DATA] = HOST_BYTE_ORDER;
	header->e_shstrndx = 1;
	for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
		const struct section *section = &sections->at[i];

		if (section->size && !add_section(elf, i * sizeof(names[0]), SHT_PROGBITS,
						  section->bytes, section->size))
			return false;
	}
	return true;
}

int dwarf_view_open(const struct dwarf_sections *sections, struct dwarf_view *out,
		    struct error *err)
{
	// libelf wants a descriptor for a new file, but uses it only to write that file out.
	elf_version(EV_CURRENT);
	out->elf = elf_begin(STDERR_FILENO, ELF_C_WRITE, NULL);
	if (!out->elf || !describe(out->elf, sections))
		return error_say(err, -ENOMEM, "libelf: %s", elf_errmsg(-1));
	out->dwarf = dwarf_begin_elf(out->elf, DWARF_C_READ, NULL);
	return out->dwarf ? 0 : error_say(err, -EBADMSG, "libdw: %s", dwarf_errmsg(-1));
}

void dwarf_view_close(struct dwarf_view *view)
{
	dwarf_end(view->dwarf);
	elf_end(view->elf);
	*view = (struct dwarf_view){ 0 };
}

uint64_t die_number(Dwarf_Die *die, unsigned int attribute, uint64_t missing)
{
	Dwarf_Attribute found;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr(die, attribute, &found), &value) ? missing : value;
}

const char *die_string(Dwarf_Die *die, unsigned int attribute)
{
	Dwarf_Attribute found;

	return dwarf_formstring(dwarf_attr(die, attribute, &found));
}
