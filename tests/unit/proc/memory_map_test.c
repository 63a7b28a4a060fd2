#include "proc/memory_map.h"

#include <sys/sysmacros.h>

#include "base/numbers.h"
#include "tests/unit/check.h"

TEST(a_region_keeps_the_spaces_of_its_path)
{
	char line[] = "7f00-7f80 r-xp 00002000 fe:01 4242      /a b/c (deleted)\n";
	char anonymous[] = "1000-2000 rwxp 00000000 00:00 0\n";
	struct code_region region;

	assert_true(memory_map_parse_line(line, &region));
	assert_int_equal(region.end - region.start, 0x80);
	assert_int_equal(region.file_offset, 0x2000);
	assert_int_equal(region.device, makedev(0xfe, 1));
	assert_int_equal(region.inode, 4242);
	assert_string_equal(region.path, "/a b/c (deleted)");
	assert_true(memory_map_parse_line(anonymous, &region));
	assert_string_equal(region.path, "");
}

TEST(data_and_cut_lines_are_no_regions)
{
	char lines[][48] = { "1000-2000 rw-p 00000000 00:00 0",
			     "",
			     "1000-2000 r-x",
			     "1000-2000 ",
			     "1000-2000 r-xp 00000000 00",
			     "2000-1000 r-xp 0 00:00 0" };
	struct code_region region;

	for (size_t i = 0; i < ARRAY_LEN(lines); i++)
		assert_false(memory_map_parse_line(lines[i], &region));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_region_keeps_the_spaces_of_its_path),
		cmocka_unit_test(data_and_cut_lines_are_no_regions),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
