// What a function's DIE, and the declarations that it refers to, call it.
#pragma once

#include <elfutils/libdw.h>

#include "base/hashmap.h"
#include "dwarf/frame_table.h"

// Remembers DIEs by their addresses, so it must not outlive a view. Zeros but for `table` is an
// empty one.
struct function_names {
	struct frame_table *table; // which holds the strings
	struct hashmap by_origin;  // to struct pooled_frame
	struct hashmap children;   // of the scopes that have been searched
};

// Sets `system_name` and `start_line`. Sets `name` only where it cannot be read off `system_name`.
// `language` is the unit's DW_LANG_.
struct pooled_frame function_names_get(struct function_names *names, Dwarf_Die *die, int language);
void function_names_free(struct function_names *names);
