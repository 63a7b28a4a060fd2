// The functions and inlined calls of one unit that hold a batch's addresses.
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

#include "base/vec.h"
#include "elf/address_batch.h"

#define NO_SCOPE UINT32_MAX

struct scope {
	Dwarf_Die die;
	uint32_t caller; // the scope that it is inlined in, or NO_SCOPE
};

struct scope_search {
	Dwarf_Die unit;
	struct address_batch batch;
	// For each address, whether it is known to be in a function rather than in padding.
	const bool *is_code;
	uint64_t lowest_code; // ranges below it were discarded by the linker
	uint64_t split_base;  // for a split unit, its skeleton's DW_AT_low_pc
};

// All zeros is an empty one.
struct scopes {
	VEC(struct scope) all;
	uint32_t *innermost; // for each address; may be NO_SCOPE
};

// False if it came across damage.
bool scopes_find(const struct scope_search *search, struct scopes *out);
void scopes_free(struct scopes *scopes);
