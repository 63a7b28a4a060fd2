#include "runtime/python/lines.h"

#include "base/buffer.h"

#define INSTRUCTION_BYTES 2
#define PAIR_HAS_NO_LINE (-128)

// The kinds of entry from 3.11 on. Those below FORM_ONE_LINE stay on the line.
enum {
	FORM_ONE_LINE = 10, // and the two after it, which go one and two lines on
	FORM_NO_COLUMNS = 13,
	FORM_LONG = 14,
	FORM_NO_LINE = 15,
};

#define STARTS_ENTRY 0x80

static uint32_t checked(int64_t line)
{
	return line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}

// Before 3.10: each pair of bytes is a step in the code, and then the step in lines that comes
// there.
static uint32_t find_in_steps(struct cursor table, int64_t line, uint64_t position)
{
	for (uint64_t start = 0; table.left >= 2;) {
		start += CURSOR_READ(&table, uint8_t);
		if (start > position * INSTRUCTION_BYTES)
			break;
		line += CURSOR_READ(&table, int8_t);
	}
	return checked(line);
}

// 3.10: each pair of bytes is a length of code and a step in lines.
static uint32_t find_in_pairs(struct cursor table, int64_t line, uint64_t position)
{
	for (uint64_t end = 0; table.left >= 2;) {
		end += CURSOR_READ(&table, uint8_t);
		int8_t step = CURSOR_READ(&table, int8_t);

		line += step == PAIR_HAS_NO_LINE ? 0 : step;
		if (position * INSTRUCTION_BYTES < end)
			return step == PAIR_HAS_NO_LINE ? 0 : checked(line);
	}
	return 0;
}

// Six bits a byte, the lowest first, with the sign in the lowest of all.
static int64_t read_signed(struct cursor *table)
{
	uint64_t value = 0;
	uint8_t byte = 0x40;

	for (unsigned shift = 0; (byte & 0x40) && shift < 36; shift += 6) {
		byte = CURSOR_READ(table, uint8_t);
		value |= (uint64_t)(byte & 0x3f) << shift;
	}
	return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

static uint32_t find_in_entries(struct cursor table, int64_t line, uint64_t position)
{
	for (uint64_t end = 0; table.left;) {
		uint8_t head = CURSOR_READ(&table, uint8_t);
		unsigned form = head >> 3 & 0xf;

		// The rest of an entry is its columns.
		if (!(head & STARTS_ENTRY))
			continue;
		end += (head & 7) + 1;
		if (form == FORM_NO_COLUMNS || form == FORM_LONG)
			line += read_signed(&table);
		else if (form >= FORM_ONE_LINE && form != FORM_NO_LINE)
			line += form - FORM_ONE_LINE;
		if (position < end)
			return form == FORM_NO_LINE || table.failed ? 0 : checked(line);
	}
	return 0;
}

uint32_t python_lines_find(const struct python_lines *lines, uint32_t position)
{
	struct cursor table = cursor_over(lines->bytes, lines->size);

	if (lines->minor < 10)
		return find_in_steps(table, lines->first_line, position);
	return lines->minor == 10 ? find_in_pairs(table, lines->first_line, position)
				  : find_in_entries(table, lines->first_line, position);
}
