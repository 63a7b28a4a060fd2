// ELF addresses to functions, lines and inline chains, by DWARF.
#pragma once

#include "dwarf/frame_table.h"
#include "dwarf/icf.h"
#include "elf/debug_file.h"

struct dwarf_input {
	const struct elf_file *file;
	const struct elf_file *shared;	   // the file that dwz made, or NULL
	const struct debug_search *search; // for split units
	// For each address, whether it is known to be in a function rather than in padding.
	const bool *is_code;
	const struct icf_search *icf; // whose candidates are told if they are folded
};

// Gives frames to the addresses that have none yet. A frame has a `name` only where it cannot be
// read off its `system_name`, and the outermost may have neither. It goes on after a problem, and
// then fails with the first.
int dwarf_find_frames(const struct dwarf_input *input, struct frame_table *table,
		      struct error *err);
