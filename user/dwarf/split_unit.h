// The other half of a skeleton unit (-gsplit-dwarf): in a .dwo file, or in the binary's .dwp.
#pragma once

#include "dwarf/view.h"
#include "elf/debug_file.h"

// What the skeletons of one binary share. Zeros but for the first two is a new one.
struct split_source {
	const struct debug_search *search;
	const struct dwarf_sections *skeleton_sections;
	bool looked_for_package;
	struct debug_file package;
	struct dwarf_sections package_sections;
	struct section package_index;
};

// All zeros is a closed one.
struct split_unit {
	Dwarf_Die die;
	struct dwarf_view view;
	struct debug_file file;
	struct dwarf_sections file_sections;
};

int split_unit_open(struct split_source *source, Dwarf_Die *skeleton, struct split_unit *out,
		    struct error *err);
void split_unit_close(struct split_unit *unit);
void split_source_close(struct split_source *source);
