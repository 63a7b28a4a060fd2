#include "base/text.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "tests/unit/check.h"

#define REPLACED "\xef\xbf\xbd"

TEST(only_well_formed_utf8_is_valid)
{
	static const char *const invalid[] = {
		"\xff\xfe",	    "\x80", "cut \xe2\x82", "\xc0\xaf", // overlong
		"\xe0\x9f\xbf",						// overlong
		"\xed\xa0\x80",						// a surrogate
		"\xf4\x90\x80\x80",					// above U+10FFFF
	};

	assert_true(text_is_utf8(""));
	assert_true(text_is_utf8("a\xc2\x80\xe2\x82\xac\xed\x9f\xbf\xf4\x8f\xbf\xbf"));
	for (size_t i = 0; i < ARRAY_LEN(invalid); i++)
		assert_false(text_is_utf8(invalid[i]));
}

TEST(each_invalid_byte_is_replaced)
{
	assert_new_string(text_to_utf8("\xff\xfe"), REPLACED REPLACED);
	assert_new_string(text_to_utf8("é\xe2\x82x"), "é" REPLACED REPLACED "x");
	assert_new_string(text_to_utf8(""), "");
}

TEST(printable_text_cannot_drive_a_terminal)
{
	static const char override[] = { (char)0xe2, (char)0x80, (char)0xae, 0 };

	assert_new_string(text_printable("a\n\033[2J\x7f"), "a\\x0a\\x1b[2J\\x7f");
	assert_new_string(text_printable("\xc2\x9b\x9b"), "\\xc2\\x9b\\x9b");
	assert_new_string(text_printable(override), "\\xe2\\x80\\xae");
	assert_new_string(text_printable("größe<日本>"), "größe<日本>");
}

static char *shortened(const char *text, size_t max_characters)
{
	char *copy = mem_strdup(text);

	text_shorten(copy, max_characters);
	return copy;
}

TEST(shortening_counts_characters)
{
	assert_new_string(shortened("abcde", 5), "abcde");
	assert_new_string(shortened("abcdef", 5), "ab...");
	assert_new_string(shortened("ééééé", 5), "ééééé");
	assert_new_string(shortened("ééééé", 4), "é...");
}

TEST(ends_of_text)
{
	assert_true(text_starts_with("abc", "ab"));
	assert_false(text_starts_with("a", "ab"));
	assert_true(text_ends_with("abc", "bc"));
	assert_false(text_ends_with("c", "bc"));
	assert_string_equal(text_basename("/a/b.so"), "b.so");
	assert_string_equal(text_basename("b"), "b");
	assert_string_equal(text_basename("a/"), "");
}

TEST(path_is_within_a_folder_only_at_a_slash)
{
	assert_string_equal(text_path_within("/a/b/c", "/a"), "/b/c");
	assert_string_equal(text_path_within("/a", "/a"), "");
	assert_string_equal(text_path_within("/a", "/"), "/a");
	assert_null(text_path_within("/ab", "/a"));
	assert_null(text_path_within("/a", "/a/b"));
	assert_null(text_path_within("[vdso]", "/"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_well_formed_utf8_is_valid),
		cmocka_unit_test(each_invalid_byte_is_replaced),
		cmocka_unit_test(printable_text_cannot_drive_a_terminal),
		cmocka_unit_test(shortening_counts_characters),
		cmocka_unit_test(ends_of_text),
		cmocka_unit_test(path_is_within_a_folder_only_at_a_slash),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
