// The line tables of CPython's code objects.
#pragma once

#include <stddef.h>
#include <stdint.h>

struct python_lines {
	unsigned minor; // of the version that made it
	uint32_t first_line;
	const uint8_t *bytes; // untrusted, and perhaps cut short
	size_t size;
};

// The line of the instruction with that index, or 0 if it has none.
uint32_t python_lines_find(const struct python_lines *lines, uint32_t position);
