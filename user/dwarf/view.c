#include "dwarf/view.h"

#include <string.h>

#include "elf/section_set.h"

static const section_name names[DEBUG_SECTION_COUNT] = {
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

int dwarf_view_open(const struct dwarf_sections *sections, struct dwarf_view *out,
		    struct error *err)
{
	out->elf = section_set_open(EM_NONE, names, sections->at, DEBUG_SECTION_COUNT);
	if (!out->elf)
		return error_say(err, -ENOMEM, "libelf: %s", elf_errmsg(-1));
	out->dwarf = dwarf_begin_elf(out->elf, DWARF_C_READ, NULL);
	return out->dwarf ? 0 : error_say(err, -EBADMSG, "libdw: %s", dwarf_errmsg(-1));
}

void dwarf_view_close(struct dwarf_view *view)
{
	dwarf_end(view->dwarf);
	section_set_close(view->elf);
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
