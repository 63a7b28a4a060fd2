#include "format/folded.h"

#include "base/numbers.h"
#include "tests/unit/check.h"
#include "tests/unit/format/example.h"

// Destroys the profile.
static char *fold(struct profile *profile)
{
	struct buffer out = { 0 };

	assert_int_equal(
		folded_write(&(struct presentation){ .sides[0].profile = profile }, &out, NULL), 0);
	profile_destroy(profile);
	buffer_put_string(&out, "");
	return (char *)out.items;
}

TEST(lines_are_root_first_merged_and_sorted)
{
	struct profile *profile = cpu_profile();

	ADD_STACK(profile, "sh", 1, "main");
	ADD_STACK(profile, "app", 2, "work", "main");
	ADD_STACK(profile, NULL, 4, FRAME_LOST);
	ADD_STACK(profile, "app", 8, "work", "main");
	ADD_STACK(profile, "app", 16, "main");
	ADD_STACK(profile, "app", 0, "never");
	assert_new_string(fold(profile), "[lost] 4\napp;main 16\napp;main;work 10\nsh;main 1\n");
}

TEST(names_cannot_break_a_line_or_a_frame)
{
	struct profile *profile = cpu_profile();

	ADD_STACK(profile, "a;b\n", 1, "f<[u8; 4]>", "", "\033[2J\r\xff");
	assert_new_string(fold(profile),
			  "a:b\\x0a;\\x1b[2J\\x0d\xef\xbf\xbd;[unknown];f<[u8: 4]> 1\n");
}

TEST(inlined_functions_are_frames_and_bare_addresses_are_offsets)
{
	struct profile *profile = cpu_profile();
	struct profile_mapping library = { 0x7000, 0x9000, 0x100, .path = STRING("/lib/libz.so") };
	uint32_t mapping = profile_add_mapping(profile, &library);
	uint32_t stack[] = { profile_add_location(profile, mapping, 0x7010),
			     profile_add_location(profile, mapping, 0x7020),
			     profile_add_location(profile, NO_MAPPING, 0xabc) };
	struct profile_function inner = { .name = STRING("inner") };
	struct profile_function outer = { .system_name = STRING("outer") };
	struct profile_line lines[] = { { profile_add_function(profile, &inner), 1 },
					{ profile_add_function(profile, &outer), 2 } };

	profile_set_lines(profile, stack[0], lines, 2);
	profile_add_sample(profile,
			   (struct profile_sample){ profile_add_stack(profile, stack, 3), 0 },
			   (int64_t[]){ 3, 3000 });
	assert_new_string(fold(profile), "0xabc;libz.so+0x120;outer;inner 3\n");
}

TEST(no_samples_give_no_lines)
{
	assert_new_string(fold(cpu_profile()), "");
}

static char *read_and_fold(const char *text)
{
	struct profile *profile = NULL;

	assert_int_equal(folded_read(text, strlen(text), &profile, NULL), 0);
	return fold(profile);
}

TEST(counts_are_read_exactly_however_they_are_spelled)
{
	static const char *const cases[][2] = {
		{ "a 12.\nb 3.00\nc 1e+06\nd 0e99", "a 12\nb 3\nc 1000000\n" },
		{ "a .5\nb 2\na 0.1\na 0.2", "a 0.8\nb 2.0\n" },
		{ "a 1e-10\nb 2.5E-9", "a 0.0000000001\nb 0.0000000025\n" },
		{ "a 1.250\nb 7\nc 1300", "a 1.25\nb 7.00\nc 1300.00\n" },
		{ "a 1.1250\nb 7", "a 1.1250\nb 7.0000\n" },
		{ "a 2.500000000000000000000000000", "a 2.5\n" },
		{ "a 4000000000000000001", "a 4000000000000000001\n" },
		{ "a 3686.039999999954\nb 10000", "a 3686.04\nb 10000.00\n" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		assert_new_string(read_and_fold(cases[i][0]), cases[i][1]);
		assert_new_string(read_and_fold(cases[i][1]), cases[i][1]);
	}
}

TEST(what_is_nearly_a_count_is_refused)
{
	static const char *const lines[] = {
		"a .",	 "a 1e",   "a 1e+",	      "a e5",  "a 1.2.3", "a 0x10", "a nan",
		"a inf", "a 1e19", "a 1e99999999999", "a 12ms"
	};
	struct profile *profile = NULL;

	for (size_t i = 0; i < ARRAY_LEN(lines); i++)
		assert_int_equal(folded_read(lines[i], strlen(lines[i]), &profile, NULL), -EBADMSG);
}

TEST(names_that_start_with_slashes_are_not_comments)
{
	assert_new_string(read_and_fold("// total 3\n//note\n//lib:parse 2\n// x; 1\n"),
			  "// x; 1\n//lib:parse 2\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lines_are_root_first_merged_and_sorted),
		cmocka_unit_test(names_cannot_break_a_line_or_a_frame),
		cmocka_unit_test(inlined_functions_are_frames_and_bare_addresses_are_offsets),
		cmocka_unit_test(no_samples_give_no_lines),
		cmocka_unit_test(counts_are_read_exactly_however_they_are_spelled),
		cmocka_unit_test(what_is_nearly_a_count_is_refused),
		cmocka_unit_test(names_that_start_with_slashes_are_not_comments),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
