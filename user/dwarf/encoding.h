// How DWARF's tables write numbers and lengths.
#pragma once

#include <dwarf.h>

#include "base/buffer.h"

// 0 for an unusual size.
static inline uint64_t read_unsigned(struct cursor *cursor, size_t size)
{
	switch (size) {
	case 1:
		return CURSOR_READ(cursor, uint8_t);
	case 2:
		return CURSOR_READ(cursor, uint16_t);
	case 4:
		return CURSOR_READ(cursor, uint32_t);
	case 8:
		return CURSOR_READ(cursor, uint64_t);
	default:
		cursor_take(cursor, size);
		return 0;
	}
}

// Empty if there is not that much.
static inline struct cursor take_part(struct cursor *cursor, uint64_t size)
{
	return cursor_over(cursor_take(cursor, size), size);
}

// What follows a table's length, whose form also gives the size of the table's offsets.
static inline struct cursor take_table(struct cursor *cursor, uint8_t *offset_size)
{
	uint64_t size = CURSOR_READ(cursor, uint32_t);

	*offset_size = size == DWARF3_LENGTH_64_BIT ? 8 : 4;
	return take_part(cursor, *offset_size == 8 ? CURSOR_READ(cursor, uint64_t) : size);
}
