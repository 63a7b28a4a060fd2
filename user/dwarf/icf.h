// What DWARF shows of identical code folding (ICF), which leaves several functions at one address.
//
// folded by   symbols             DIEs                            line tables
// lld, mold   all                 the survivor's has the address  a sequence for each function
// gold        not of static ones  all have the address            a sequence for each function
// gcc         all                 the survivor's has the address  the survivor's alone
//
// An alias has a symbol too, but neither a DIE nor a sequence of its own.
#pragma once

#include "dwarf/function_names.h"
#include "dwarf/line_table.h"
#include "dwarf/unit_ranges.h"
#include "elf/symbol_matches.h"

// Code that several functions may share.
struct icf_candidate {
	struct symbol_group symbols;
	bool c_names_differ; // by more than a compiler's suffix
	bool by_linker;	     // a linker may have folded it, so line tables are worth searching
	bool is_folded;
};

struct icf_search {
	struct icf_candidate **candidates; // for each address of the batch; most are null
	bool units_keep_ranges;		   // of their folded functions, as gold has it
};

// Sets `is_folded` where the line tables have several functions. `ranges` has the batch.
void icf_search_lines(const struct icf_search *search, Dwarf *dwarf,
		      const struct dwarf_sections *sections, const struct section *shared_strings,
		      const struct unit_ranges *ranges);
// Sets `is_folded` where the unit defines another function that has one of the symbols and no code.
// `positions` are those that the unit has given frames.
void icf_search_unit(const struct icf_search *search, Dwarf_Die *unit,
		     const struct positions *positions, struct function_names *names);
