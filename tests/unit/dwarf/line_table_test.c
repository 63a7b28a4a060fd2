#include "dwarf/line_table.h"

#include <dwarf.h>

#include "base/numbers.h"
#include "tests/unit/check.h"

#define OPCODE_BASE 14 // one more than DWARF has
#define LINE_BASE (-5)
#define LINE_RANGE 14
#define INSTRUCTION_SIZE 4

#define SET_ADDRESS(high) 0, 5, DW_LNE_set_address, 0, high, 0, 0
#define END_SEQUENCE 0, 1, DW_LNE_end_sequence
#define SPECIAL(instructions, lines) (OPCODE_BASE + (instructions)*LINE_RANGE + (lines)-LINE_BASE)

static const char lists[] = "inc\0/abs\0\0"
			    "./a.c\0\0\0\0"
			    "b.h\0\1\0\0"
			    "c.h\0\2\0\0";

// clang-format off
static const uint8_t program[] = {
	// A discarded function, which spans the rest.
	SET_ADDRESS(0), SPECIAL(0, 8), DW_LNS_advance_pc, 0xff, 0x7f, END_SEQUENCE,
	SET_ADDRESS(0x20), SPECIAL(0, 1), SPECIAL(0, 1),                      // 0x2000: 2, then 3
	DW_LNS_set_file, 2, OPCODE_BASE - 1, 0x81, 1, 7, SPECIAL(2, -2),      // 0x2008: 1
	DW_LNS_const_add_pc, DW_LNS_advance_line, 0xe3, 0, DW_LNS_copy,       // 0x204c: 100
	DW_LNS_fixed_advance_pc, 4, 0, END_SEQUENCE,                          // 0x2050
	SET_ADDRESS(0x10), SPECIAL(0, 4), DW_LNS_advance_pc, 1, END_SEQUENCE, // 0x1000: 5
};
// clang-format on

// DWARF 4.
static void write_table(struct buffer *out)
{
	const uint8_t settings[] = { INSTRUCTION_SIZE,
				     1,
				     1,
				     (uint8_t)LINE_BASE,
				     LINE_RANGE,
				     OPCODE_BASE,
				     0,
				     1,
				     1,
				     1,
				     1,
				     0,
				     0,
				     0,
				     1,
				     0,
				     0,
				     1,
				     2 };
	uint32_t header_size = sizeof(settings) + sizeof(lists);

	buffer_put_u32(out, 6 + header_size + sizeof(program));
	buffer_put(out, &(uint16_t){ 4 }, 2);
	buffer_put_u32(out, header_size);
	buffer_put(out, settings, sizeof(settings));
	buffer_put(out, lists, sizeof(lists));
	buffer_put(out, program, sizeof(program));
}

static bool open_table(const void *bytes, size_t size, struct line_table *table)
{
	struct dwarf_sections sections = { .at[DEBUG_LINE] = { .bytes = bytes, .size = size } };

	return line_table_open(&sections, &sections.at[DEBUG_STR], 0, "/src", table);
}

static const uint64_t addrs[] = { 0x1003, 0x1004, 0x2000, 0x2007, 0x2008, 0x204b, 0x204c, 0x2050 };
static const struct address_batch batch = { addrs, ARRAY_LEN(addrs) };

TEST(each_address_gets_the_last_row_before_it_in_its_sequence)
{
	AUTO_BUFFER struct buffer bytes = { 0 };
	AUTO(line_table_close) struct line_table table = { 0 };
	struct line_row rows[ARRAY_LEN(addrs)] = { 0 };
	const uint32_t lines[] = { 5, 0, 3, 3, 1, 1, 100, 0 };
	const uint32_t files[] = { 1, 0, 1, 1, 2, 2, 2, 0 };

	write_table(&bytes);
	assert_true(open_table(bytes.items, bytes.count, &table));
	line_table_find(&table, batch, 0x1000, rows);
	for (size_t i = 0; i < batch.count; i++) {
		assert_int_equal(rows[i].found, lines[i] != 0);
		assert_int_equal(rows[i].line, lines[i]);
		assert_int_equal(rows[i].file, files[i]);
	}
	assert_new_string(line_table_path(&table, 1), "/src/a.c");
	assert_new_string(line_table_path(&table, 2), "/src/inc/b.h");
	assert_new_string(line_table_path(&table, 3), "/abs/c.h");
	assert_null(line_table_path(&table, 0));
	assert_null(line_table_path(&table, 4));
}

// The sanitizers are what would fail.
TEST(any_value_in_any_byte_stays_in_bounds)
{
	AUTO_BUFFER struct buffer bytes = { 0 };
	size_t refused = 0;

	write_table(&bytes);
	for (size_t change = 0; change < bytes.count * 256; change++) {
		AUTO_FREE uint8_t *damaged = mem_copy(bytes.items, bytes.count);
		AUTO(line_table_close) struct line_table table = { 0 };
		struct line_row rows[ARRAY_LEN(addrs)] = { 0 };

		damaged[change / 256] = (uint8_t)change;
		refused += !open_table(damaged, bytes.count, &table);
		line_table_find(&table, batch, 0, rows);
		for (size_t i = 0; i < batch.count; i++)
			free(line_table_path(&table, rows[i].file));
	}
	assert_in_range(refused, 1000, bytes.count * 128);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_address_gets_the_last_row_before_it_in_its_sequence),
		cmocka_unit_test(any_value_in_any_byte_stays_in_bounds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
