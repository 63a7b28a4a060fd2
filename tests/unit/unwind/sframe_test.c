#include "tests/unit/check.h"

#include "base/numbers.h"
#include "unwind/sframe.h"

#ifdef SONDE_X86_64

#define SECTION_ADDR 0x8000

// What binutils 2.40, 2.43, 2.45 and 2.46 make of these two functions:
//   0x1000: push %rbp; mov %rsp, %rbp; nop; pop %rbp; ret
//   0x1010: sub $0x200, %rsp; add $0x200, %rsp; ret
#define FIRST_ROWS                                                                                 \
	"000308"                                                                                   \
	"010510f0"                                                                                 \
	"040410f0"                                                                                 \
	"060508f0"
#define SECOND_ROWS                                                                                \
	"000308"                                                                                   \
	"07230802"                                                                                 \
	"0e0308"
static const char *const sections[] = {
	"e2de01010300f8000200000007000000190000000000000022000000"
	"0090ffff07000000000000000400000000"
	"1090ffff0f0000000f0000000300000000" FIRST_ROWS SECOND_ROWS,
	"e2de02010300f8000200000007000000190000000000000028000000"
	"0090ffff07000000000000000400000000000000"
	"1090ffff0f0000000f0000000300000000000000" FIRST_ROWS SECOND_ROWS,
	"e2de02050300f8000200000007000000190000000000000028000000"
	"e48fffff07000000000000000400000000000000"
	"e08fffff0f0000000f0000000300000000000000" FIRST_ROWS SECOND_ROWS,
	"e2de03050300f8000200000007000000230000000000000020000000"
	"e48fffffffffffff0700000000000000"
	"e48fffffffffffff0f00000014000000"
	"0400000000" FIRST_ROWS "0300000000" SECOND_ROWS,
};

static struct sframe *parse(const char *hex, size_t missing_bytes)
{
	static uint8_t bytes[128];
	size_t size = strlen(hex) / 2;

	for (size_t i = 0; i < size; i++)
		bytes[i] = (uint8_t)strtoul((char[]){ hex[2 * i], hex[2 * i + 1], 0 }, NULL, 16);
	return sframe_parse(cursor_over(bytes, size - missing_bytes), SECTION_ADDR);
}

TEST(each_version_gives_the_same_rules)
{
	static const struct {
		uint64_t start, end;
		int base, cfa_offset, fp_slot;
	} rows[] = {
		{ 0x1000, 0x1001, REGISTER_SP, 8, SLOT_UNCHANGED },
		{ 0x1001, 0x1004, REGISTER_SP, 16, -16 },
		{ 0x1004, 0x1006, REGISTER_FP, 16, -16 },
		{ 0x1017, 0x101e, REGISTER_SP, 0x208, SLOT_UNCHANGED },
		{ 0x101e, 0x101f, REGISTER_SP, 8, SLOT_UNCHANGED },
	};
	struct frame_rule rule;
	uint64_t end;

	for (size_t i = 0; i < ARRAY_LEN(sections); i++) {
		struct sframe *sframe = parse(sections[i], 0);

		for (size_t row = 0; row < ARRAY_LEN(rows); row++) {
			assert_true(sframe_find(sframe, rows[row].start, &rule, &end));
			struct rule brief = frame_rule_shorten(&rule);

			assert_int_equal(end, rows[row].end);
			assert_int_equal(brief.base, rows[row].base);
			assert_int_equal(brief.cfa_offset, rows[row].cfa_offset);
			assert_int_equal(brief.fp_slot, rows[row].fp_slot);
			assert_int_equal(brief.ra_slot, -8);
		}
		assert_false(sframe_find(sframe, 0x1007, &rule, &end));
		assert_int_equal(end, 0x1010);
		sframe_destroy(sframe);
	}
}

TEST(a_row_that_is_cut_short_gives_no_rule)
{
	struct sframe *sframe = parse(sections[1], 1);
	struct frame_rule rule;
	uint64_t end;

	assert_false(sframe_find(sframe, 0x101e, &rule, &end));
	sframe_destroy(sframe);
}

#endif

TEST(a_later_version_is_not_read)
{
	static const uint8_t header[28] = { 0xe2, 0xde, 4, 0, 3 };

	assert_null(sframe_parse(cursor_over(header, sizeof(header)), 0));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
#ifdef SONDE_X86_64
		cmocka_unit_test(each_version_gives_the_same_rules),
		cmocka_unit_test(a_row_that_is_cut_short_gives_no_rule),
#endif
		cmocka_unit_test(a_later_version_is_not_read),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
