#include "runtime/python/debug_offsets.h"

#include "tests/unit/check.h"

struct table {
	__u64 words[128];
};

// CPython 3.15.1's table, as far as sonde reads it.
static struct table table_of(__u64 minor)
{
	struct table table = {
		{ 0,	0,    0,    346568, 912,  936, 226240, 7272, 7264, 7336, 7352, 7400,
		  7592, 7576, 7584, 16,	    7736, 0,   7752,   7744, 7944, 0,	 888,  0,
		  8,	16,   72,   80,	    88,	  96,  176,    184,  256,  32,	 36,   40,
		  136,	288,  0,    88,	    8,	  0,   56,     80,   74,   64,	 0,    216,
		  112,	120,  128,  136,    68,	  52,  96,     104,  208,  0,	 16,   8,
		  424,	24,   88,   168,    32,	  288, 944,    888,  40,   32,	 16,   40,
		  24,	16,   200,  24,	    40,	  32,  48,     32,   40,   24,	 16,   32,
		  16,	24,   40,   16,	    32,	  64,  32,     16,   40 }
	};

	memcpy(table.words, "xdebugpy", sizeof(__u64));
	table.words[1] = 0x030001f0 | minor << 16;
	return table;
}

static bool read_table(struct table table, struct python_layout *layout)
{
	return python_read_debug_offsets(&table, sizeof(table), layout);
}

TEST(a_later_release_is_read_by_its_own_offsets)
{
	struct table table = table_of(16);
	struct python_layout layout;

	table.words[30] += 8;
	assert_true(read_table(table, &layout));
	assert_int_equal(layout.minor, 16);
	assert_int_equal(layout.thread_id, table.words[30]);
	assert_int_equal(layout.code_file, 112);
}

TEST(a_later_release_that_has_inserted_a_word_is_refused)
{
	for (size_t at = 3; at <= 91; at++) {
		struct table table = table_of(16);

		memmove(table.words + at + 1, table.words + at,
			sizeof(table) - (at + 1) * sizeof(__u64));
		table.words[at] = 200;
		assert_false(read_table(table, &(struct python_layout){ 0 }));
	}
}

TEST(what_is_no_table_or_too_short_is_refused)
{
	struct table table = table_of(15);
	struct python_layout layout;

	assert_false(python_read_debug_offsets(&table, 100, &layout));
	table.words[0]++;
	assert_false(read_table(table, &layout));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_later_release_is_read_by_its_own_offsets),
		cmocka_unit_test(a_later_release_that_has_inserted_a_word_is_refused),
		cmocka_unit_test(what_is_no_table_or_too_short_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
