#include "tests/unit/check.h"

#include "base/scope.h"
#include "runtime/perf_map/name.h"
#include "runtime/perf_map/perf_map.h"

static void add(struct perf_map *map, const char *text)
{
	perf_map_add(map, text, strlen(text), SIZE_MAX);
}

#define assert_name(map, address, expected)                                                        \
	assert_string_equal(perf_map_find(map, address) ?: "none", expected)

TEST(a_later_line_takes_only_what_it_overlaps)
{
	AUTO(perf_map_free) struct perf_map map = { 0 };

	add(&map, "100 100 wide\n200 10 next\n0x140 0x20 inner one\n1f0 18 astride\r\n");
	assert_name(&map, 0xff, "none");
	assert_name(&map, 0x13f, "wide");
	assert_name(&map, 0x140, "inner one");
	assert_name(&map, 0x160, "wide");
	assert_name(&map, 0x207, "astride");
	assert_name(&map, 0x208, "next");
	assert_name(&map, 0x210, "none");
}

TEST(a_line_counts_once_it_has_ended)
{
	AUTO(perf_map_free) struct perf_map map = { 0 };

	add(&map, "10 10 old\n10 1");
	add(&map, "0 ne");
	assert_name(&map, 0x10, "old");
	add(&map, "w\n10 10 abandoned");
	perf_map_restart(&map);
	add(&map, "20 10 next\n");
	assert_name(&map, 0x1f, "new");
	assert_name(&map, 0x20, "next");
}

TEST(lines_that_make_no_sense_change_nothing)
{
	AUTO(perf_map_free) struct perf_map map = { 0 };

	add(&map, "10 10 kept\n\n10 10\n10 0 empty\n-1 20 signed\n10 ffffffffffffffff wraps\n"
		  "10 10000000000000000 large\n10x 10 letter\n");
	assert_name(&map, 0x10, "kept");
	assert_name(&map, UINT64_MAX, "none");
}

TEST(without_room_a_line_still_takes_back_older_names)
{
	AUTO(perf_map_free) struct perf_map map = { 0 };

	add(&map, "10 10 old\n");
	perf_map_add(&map, "10 10 new\n", 10, 0);
	assert_name(&map, 0x10, "none");
	assert_true(map.is_incomplete);
	assert_int_equal(map.bytes, 0);
}

static void assert_function(const char *raw, const char *name, const char *file, uint32_t line)
{
	AUTO(names_free) struct names names = { 0 };

	jit_name_add(&names, raw);
	assert_string_equal(names.frames.items[0].name, name);
	assert_string_equal(names.frames.items[0].system_name, raw);
	assert_string_equal(names.frames.items[0].file, file);
	assert_int_equal(names.frames.items[0].start_line, line);
}

TEST(v8s_names_are_taken_apart_and_others_are_not)
{
	assert_function("JS:*hot /a b/c.js:4:13", "hot", "/a b/c.js", 4);
	assert_function("LazyCompile:~get size node:fs:12", "get size", "node:fs", 12);
	assert_function("JS:*'hot c.js:4:13", "hot", "c.js", 4);
	assert_function("JS:+'hot c.js:4:13", "hot", "c.js", 4);
	assert_function("JS:o*hot c.js:4:13", "hot", "c.js", 4);
	assert_function("JS:o+hot c.js:4:13", "hot", "c.js", 4);
	assert_function("JS:open c.js:4:13", "open", "c.js", 4);
	assert_function("JS:^ file:///m.mjs:7:1", "(anonymous) m.mjs:7", "/m.mjs", 7);
	assert_function("JS:", "JS:", "", 0);
	assert_function("RegExp:a :1", "RegExp:a :1", "", 0);
	assert_function("int Hot.hot(int)", "int Hot.hot(int)", "", 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_later_line_takes_only_what_it_overlaps),
		cmocka_unit_test(a_line_counts_once_it_has_ended),
		cmocka_unit_test(lines_that_make_no_sense_change_nothing),
		cmocka_unit_test(without_room_a_line_still_takes_back_older_names),
		cmocka_unit_test(v8s_names_are_taken_apart_and_others_are_not),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
