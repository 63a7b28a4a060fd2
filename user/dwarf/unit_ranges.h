// Which addresses of a batch each unit holds.
#pragma once

#include <elfutils/libdw.h>

#include "base/hashmap.h"
#include "base/vec.h"
#include "elf/address_batch.h"
#include "elf/section.h"

struct positions {
	uint64_t *items; // laid out as a VEC
	size_t count;
	size_t capacity;
};

struct unit_ranges {
	struct address_batch batch;
	uint64_t lowest_code;  // ranges below it were discarded by the linker
	struct hashmap listed; // the units in .debug_aranges, by their offsets
};

void unit_ranges_init(struct unit_ranges *ranges, const struct section *aranges,
		      struct address_batch batch, uint64_t lowest_code);
void unit_ranges_free(struct unit_ranges *ranges);

// Fills an empty `out` with positions in the batch, ascending.
void unit_ranges_find(const struct unit_ranges *ranges, Dwarf_Die *unit, struct positions *out);
