// An ELF handle that has only chosen sections, which the caller has loaded. It is for libdw, which
// given a real file would inflate every section, wanted or not, and knows fewer compressions.
#pragma once

#include "elf/section.h"

// Of one size, so that an array of them can serve as a section of names.
typedef char section_name[24];

// The sections' bytes must outlive the handle. Empty sections are left out. NULL if libelf fails.
Elf *section_set_open(uint16_t machine, const section_name *names, const struct section *sections,
		      size_t count);
void section_set_close(Elf *elf);
