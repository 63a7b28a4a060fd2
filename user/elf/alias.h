// The fixed preference among names for one address.
#pragma once

#include <stdbool.h>

struct alias {
	const char *name;
	bool is_marker; // not a function's own name: a label, or the symbol that an ifunc resolves
	bool is_local;
	bool is_weak;
};

// The name that a programmer would have called wins: `read` over `__libc_read` and `__GI___read`.
// The answer never depends on the order of a table.
bool alias_is_better(const struct alias *candidate, const struct alias *current);
