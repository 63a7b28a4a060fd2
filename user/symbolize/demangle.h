// Readable names for symbols.
#pragma once

#include <stdbool.h>

// Whether it starts as a C++ or Rust symbol does.
bool is_mangled(const char *symbol);

// Demangles C++ and Rust, without parameters or hashes, and drops the suffix of a clone or a part
// such as `.constprop.0` or `.cold`. The caller frees the result.
char *readable_name(const char *symbol);
