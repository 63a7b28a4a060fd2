#include "tests/unit/check.h"

#include <ctype.h>

#include "runtime/python/merge.h"
#include "runtime/python/records.h"

// A frame is a letter, and stacks are from the leaf. Of the interpreter's file, E evaluates, C is
// its cold part, M runs the program and i is any other; x is another file's. Python's are digits,
// with a full stop after each call's outermost, and 0 only marks that place.
static const struct python_binary binary = {
	.module_id = 1,
	.is_examined = true,
	.facts = { .evaluation = { { 'E', 'E' + 1 }, { 'C', 'C' + 1 } },
		   .phases = { { 'M', 'M' + 1 } } },
};

static struct sample stack;
static __u64 mixed[MAX_MIXED_FRAMES];

static const char *merged(const char *native, const char *python, enum stack_end end, bool keeps)
{
	static __u64 frames[32];
	static char text[32];

	stack = (struct sample){ .user.items = mixed, .interpreted.items = frames, .end = end };
	for (; *native; native++)
		mixed[stack.user.count++] = file_frame(*native == 'x' ? 2 : 1, *native);
	for (; *python; python++) {
		if (isdigit(*python))
			frames[stack.interpreted.count++] =
				python_frame(*python - '0', 0) | (python[1] == '.');
	}
	python_merge(&binary, keeps, &stack, mixed);
	for (size_t i = 0; i < stack.user.count; i++)
		text[i] = (char)(frame_runtime(mixed[i]) == RUNTIME_python
					 ? '0' + python_frame_code_id(mixed[i])
					 : frame_file_offset(mixed[i]));
	text[stack.user.count] = '\0';
	return text;
}

#define assert_hidden(native, python, expected)                                                    \
	assert_string_equal(merged(native, python, END_COMPLETE, false), expected)

TEST(each_call_gets_its_own_frames)
{
	assert_hidden("xiCiixiEiiMixi", "12.30.", "x12x3Mixi");
	assert_string_equal(merged("iCixEiM", "12.3.", END_COMPLETE, true), "i12Cix3EiM");
}

TEST(a_call_that_has_no_frames_yet_is_the_innermost)
{
	assert_hidden("EixEiEx", "1.2.", "x12x");
	assert_hidden("ExExEx", "1.0.2.", "1xx2x");
}

TEST(python_frames_go_on_where_the_native_stack_was_cut)
{
	assert_string_equal(merged("Ex", "1.23.", END_OUTSIDE_COPY, false), "1x23");
}

TEST(calls_of_another_greenlet_stay_as_they_are)
{
	assert_hidden("EixiEiEx", "1.", "1xiEiEx");
	assert_hidden("EixiEx", "1.", "1xiEx");
}

TEST(frames_that_do_not_fit_the_native_stack_are_left_out)
{
	assert_hidden("iEx", "1.2.", "iEx");
	assert_int_equal(stack.end, END_NO_SCRIPT_FRAMES);
	assert_hidden("iEx", "1", "iEx");
	assert_int_equal(stack.end, END_NO_SCRIPT_FRAMES);
}

TEST(only_a_stack_that_evaluates_can_lack_its_script_frames)
{
	assert_hidden("iEx", "", "iEx");
	assert_int_equal(stack.end, END_NO_SCRIPT_FRAMES);
	assert_hidden("iMx", "", "iMx");
	assert_int_equal(stack.end, END_COMPLETE);
	merged("iEx", "", END_OUTSIDE_COPY, false);
	assert_int_equal(stack.end, END_OUTSIDE_COPY);

	merged("ix", "", END_COMPLETE, false);
	python_merge(&(struct python_binary){ .module_id = 1 }, false, &stack, mixed);
	assert_int_equal(stack.end, END_NO_SCRIPT_FRAMES);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_call_gets_its_own_frames),
		cmocka_unit_test(a_call_that_has_no_frames_yet_is_the_innermost),
		cmocka_unit_test(python_frames_go_on_where_the_native_stack_was_cut),
		cmocka_unit_test(calls_of_another_greenlet_stay_as_they_are),
		cmocka_unit_test(frames_that_do_not_fit_the_native_stack_are_left_out),
		cmocka_unit_test(only_a_stack_that_evaluates_can_lack_its_script_frames),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
