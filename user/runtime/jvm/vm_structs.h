// The tables in which HotSpot describes its own types, fields and constants for debuggers.
#pragma once

#include "base/pool.h"
#include "elf/symtab.h"
#include "runtime/jvm/target.h"

struct vm_entry {
	uint64_t value; // an offset, an address, a size or a constant
	uint32_t bytes; // of a field
};

// All zeros is an empty one.
struct vm_structs {
	struct pool names; // "Type", "Type::field" or a constant's name
	VEC(struct vm_entry) entries;
};

// `bias` is what turns an address of libjvm.so into one of the process. False if there are no
// tables.
bool vm_structs_read(struct vm_structs *structs, const struct jvm_target *target,
		     const struct symbol_table *exports, uint64_t bias);
void vm_structs_free(struct vm_structs *structs);

// `names` are those that releases have for one thing, with spaces between. NULL if none is listed.
const struct vm_entry *vm_structs_find(const struct vm_structs *structs, const char *names);
