// From 3.13, _PyRuntime starts with a table of the interpreter's offsets, for debuggers.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "runtime/python/records.h"

#define PYTHON_FIRST_WITH_OFFSETS 13

// False if those bytes are no such table, or one of a shape that is not known.
bool python_read_debug_offsets(const void *bytes, size_t size, struct python_layout *out);
