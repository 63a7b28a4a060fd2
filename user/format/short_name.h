// Fitting a name into a number of columns, at the least cost to its meaning.
#pragma once

#include <stddef.h>

// Both take printable UTF-8, and know wide characters if the locale does.
size_t name_columns(const char *text);
// Empties template arguments and parameter lists, the innermost first, and then cuts out the
// middle, or in very few columns the qualifiers and the end. The caller frees it.
char *name_shorten(const char *name, size_t columns);
