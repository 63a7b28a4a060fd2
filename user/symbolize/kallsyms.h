// The kernel's list of its own symbols.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/pool.h"

struct kernel_symbol {
	uint64_t addr;
	uint32_t name;	// where it starts in `struct kallsyms`.names
	uint16_t owner; // in `struct kallsyms`.owners
	char type;	// as nm has it
};

// All zeros is an empty one.
struct kallsyms {
	VEC(struct kernel_symbol) symbols; // ascending
	VEC(char) names;
	struct pool owners; // "" for the kernel itself, then such as "[ext4]" and "[bpf]"
	uint64_t text_start, text_end;
	uint64_t init_start, init_end;
};

// Fills an empty table. Fails with -EACCES if the kernel hides its addresses.
int kallsyms_read(const char *path, struct kallsyms *table, struct error *err);
void kallsyms_free(struct kallsyms *table);

// The function that `addr` is in, or NULL. The list has no sizes, so for code that the kernel
// generates (see kallsyms_is_generated()) this is merely the last one before the address.
const struct kernel_symbol *kallsyms_find(const struct kallsyms *table, uint64_t addr);
// BPF programs and trampolines, as opposed to the kernel and its modules.
bool kallsyms_is_generated(const struct kallsyms *table, const struct kernel_symbol *symbol);
// From its first function to the end of its last.
void kallsyms_owner_range(const struct kallsyms *table, uint16_t owner, uint64_t *start,
			  uint64_t *end);

static inline const char *kallsyms_name(const struct kallsyms *table,
					const struct kernel_symbol *symbol)
{
	return table->names.items + symbol->name;
}
