// libdw over sections that the caller has loaded. Given a file instead, libdw would try to open
// split units by path.
#pragma once

#include <elfutils/libdw.h>

#include "elf/section.h"

enum dwarf_section {
	DEBUG_INFO,
	DEBUG_ABBREV,
	DEBUG_STR,
	DEBUG_STR_OFFSETS,
	DEBUG_RNGLISTS,
	// A split unit's file has none of use from here on.
	DEBUG_RANGES,
	DEBUG_ADDR,
	DEBUG_ARANGES,
	DEBUG_LINE,
	DEBUG_LINE_STR,
	DEBUG_SECTION_COUNT
};

// All zeros is an empty set.
struct dwarf_sections {
	struct section at[DEBUG_SECTION_COUNT];
};

// Missing ones stay empty. `is_split` takes those that end in .dwo. Fails as section_load() does.
int dwarf_sections_load(const struct elf_file *file, bool is_split, struct dwarf_sections *out,
			struct error *err);
void dwarf_sections_release(struct dwarf_sections *sections);

// All zeros is a closed one.
struct dwarf_view {
	Dwarf *dwarf;
	Elf *elf;
};

// The sections' bytes must outlive the view.
int dwarf_view_open(const struct dwarf_sections *sections, struct dwarf_view *out,
		    struct error *err);
void dwarf_view_close(struct dwarf_view *view);

// The value of a DIE's own attribute, or `missing`.
uint64_t die_number(Dwarf_Die *die, unsigned int attribute, uint64_t missing);
// The same for a string, or NULL.
const char *die_string(Dwarf_Die *die, unsigned int attribute);
