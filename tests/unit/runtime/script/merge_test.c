#include "tests/unit/check.h"

#include <ctype.h>

#include "runtime/script/merge.h"

// A frame is a letter, and stacks are from the leaf. Of the interpreter's file, E evaluates, C is
// its cold part, M runs the program and i is any other; x is another file's. g is generated. The
// script's are digits, with a full stop after each call's outermost, and 0 only marks that place.
static struct script_kind kind;
static const struct script_binary binary = {
	.kind = &kind,
	.module_id = 1,
	.is_examined = true,
	.facts = { .evaluation = { { 'E', 'E' + 1 }, { 'C', 'C' + 1 } },
		   .phases = { { 'M', 'M' + 1 } } },
};

static struct sample stack;
static __u64 mixed[MAX_MIXED_FRAMES];

static const char *merged(const char *native, const char *script, enum stack_end end, bool keeps)
{
	static __u64 frames[32];
	static char text[32];

	stack = (struct sample){ .user.items = mixed, .interpreted.items = frames, .end = end };
	for (; *native; native++)
		mixed[stack.user.count++] =
			*native == 'g' ? 'g' : file_frame(*native == 'x' ? 2 : 1, *native);
	for (; *script; script++) {
		if (isdigit(*script))
			frames[stack.interpreted.count++] =
				script_frame(RUNTIME_python, *script - '0',
					     *script == '8'   ? SCRIPT_IN_INTERPRETER
					     : *script == '9' ? SCRIPT_IN_EXTENSION
							      : 0) |
				(script[1] == '.');
	}
	script_merge(&binary, keeps, &stack, mixed);
	for (size_t i = 0; i < stack.user.count; i++)
		text[i] = (char)(frame_runtime(mixed[i]) == RUNTIME_python
					 ? '0' + script_frame_code_id(mixed[i])
					 : frame_file_offset(mixed[i]));
	text[stack.user.count] = '\0';
	return text;
}

#define assert_hidden(native, script, expected)                                                    \
	assert_string_equal(merged(native, script, END_COMPLETE, false), expected)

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

TEST(script_frames_go_on_where_the_native_stack_was_cut)
{
	assert_string_equal(merged("Ex", "1.23.", END_OUTSIDE_COPY, false), "1x23");
}

TEST(calls_of_another_greenlet_stay_as_they_are)
{
	kind.spare_calls = SPARE_SWITCHED;
	assert_hidden("EixiEiEx", "1.", "1xiEiEx");
	assert_hidden("EixiEx", "1.", "1xiEx");
}

TEST(frames_that_do_not_fit_the_native_stack_are_left_out)
{
	kind.spare_calls = SPARE_SWITCHED;
	assert_hidden("iExEx", "1.2.3.", "iExEx");
	assert_int_equal(stack.end, END_NO_SCRIPT_FRAMES);
	assert_hidden("ixiEMx", "1.2.", "ixiEMx");
	assert_hidden("ixiMx", "1.2.", "ixiMx");
	assert_int_equal(stack.end, END_NO_SCRIPT_FRAMES);
}

TEST(an_inlined_evaluation_function_has_its_frames_where_only_one_place_is_possible)
{
	kind.spare_calls = SPARE_SWITCHED;
	assert_hidden("xiiiMixi", "1.23.", "x123Mixi");
	assert_hidden("iEiEMx", "1.2.3.", "123Mx");
}

TEST(an_entry_frame_may_come_before_its_call)
{
	assert_hidden("iExEx", "1.2.3.", "12x3x");
	assert_hidden("xiEx", "1.2.", "x2x");
}

// 8 is a method in the interpreter's C, and 9 one in an extension.
TEST(a_method_that_an_extension_has_called_is_not_shown_as_its_caller)
{
	assert_hidden("ixiEx", "88981.", "x981x");
	assert_hidden("xiEx", "881.", "x881x");
}

TEST(calls_within_a_call_run_the_same_frames)
{
	kind.spare_calls = SPARE_NESTED;
	assert_hidden("EixEiEMx", "1.23", "1x23Mx");
	assert_hidden("EiEixEMx", "12.3", "12x3Mx");
}

TEST(frames_that_have_no_call_leave_a_stack_as_it_is)
{
	assert_hidden("iMx", "1", "iMx");
	assert_int_equal(stack.end, END_COMPLETE);
	assert_hidden("xx", "1.", "xx");
	assert_int_equal(stack.end, END_COMPLETE);
}

TEST(generated_code_is_hidden_only_if_it_is_the_interpreters)
{
	assert_hidden("EgigiEx", "1.2.", "1g2x");
	kind.generated_code = GENERATES_CALLEES;
	assert_hidden("gxgEx", "1.", "gx1x");
	kind.generated_code = GENERATES_EVALUATION;
	assert_hidden("gixEx", "12.3.", "12x3x");
	assert_int_equal(script_frame_position(mixed[0]), SCRIPT_POSITION_UNKNOWN);
	assert_int_equal(script_frame_position(mixed[1]), 0);
}

TEST(a_fiber_is_whole_only_with_all_its_calls)
{
	kind.has_rootless_fibers = true;
	merged("EiEi", "1.2.", END_BAD_RETURN_ADDRESS, false);
	assert_int_equal(stack.end, END_COMPLETE);
	merged("Ei", "1.2.", END_BAD_RETURN_ADDRESS, false);
	assert_int_equal(stack.end, END_BAD_RETURN_ADDRESS);
	merged("Eix", "1.", END_BAD_RETURN_ADDRESS, false);
	assert_int_equal(stack.end, END_BAD_RETURN_ADDRESS);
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
	script_merge(&(struct script_binary){ &kind, .module_id = 1 }, false, &stack, mixed);
	assert_int_equal(stack.end, END_NO_SCRIPT_FRAMES);
}

static int reset_kind(void **state __attribute__((unused)))
{
	kind = (struct script_kind){ 0 };
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(each_call_gets_its_own_frames, reset_kind),
		cmocka_unit_test_setup(a_call_that_has_no_frames_yet_is_the_innermost, reset_kind),
		cmocka_unit_test_setup(script_frames_go_on_where_the_native_stack_was_cut,
				       reset_kind),
		cmocka_unit_test_setup(calls_of_another_greenlet_stay_as_they_are, reset_kind),
		cmocka_unit_test_setup(frames_that_do_not_fit_the_native_stack_are_left_out,
				       reset_kind),
		cmocka_unit_test_setup(
			an_inlined_evaluation_function_has_its_frames_where_only_one_place_is_possible,
			reset_kind),
		cmocka_unit_test_setup(an_entry_frame_may_come_before_its_call, reset_kind),
		cmocka_unit_test_setup(
			a_method_that_an_extension_has_called_is_not_shown_as_its_caller,
			reset_kind),
		cmocka_unit_test_setup(calls_within_a_call_run_the_same_frames, reset_kind),
		cmocka_unit_test_setup(frames_that_have_no_call_leave_a_stack_as_it_is, reset_kind),
		cmocka_unit_test_setup(generated_code_is_hidden_only_if_it_is_the_interpreters,
				       reset_kind),
		cmocka_unit_test_setup(a_fiber_is_whole_only_with_all_its_calls, reset_kind),
		cmocka_unit_test_setup(only_a_stack_that_evaluates_can_lack_its_script_frames,
				       reset_kind),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
