// Code that several functions share, because a linker or a compiler folded them into one.
#pragma once

#include "dwarf/icf.h"
#include "elf/linker.h"

// Follows the readable name of such code.
#define SHARED_CODE_SIGN " [and identical functions]"

// All zeros is an empty one.
struct shared_code {
	struct icf_search search; // for DWARF to add what it shows
	struct hashmap by_start;  // owns the candidates
	enum linker linker;
};

// `symbols` has the symbol of each of the `count` addresses, or NULL. `matches` must outlive `out`.
void shared_code_find(const struct symbol_matches *matches, const struct symbol *const *symbols,
		      size_t count, enum linker linker, struct shared_code *out);
void shared_code_free(struct shared_code *shared);

// Once DWARF has been read: makes each of `symbols` agree with the file and lines of its address,
// or null if only DWARF has the name. Sets `is_shared` for the addresses that get the sign.
void shared_code_settle(const struct shared_code *shared, struct frame_table *table,
			const struct symbol **symbols, bool *is_shared);
