// Replays made-up stacks, for the rules that the test's own code does not have.
#include <dwarf.h>

#include "base/numbers.h"
#include "tests/unit/unwind/replay.h"

#define STACK 0x7800
#define GOROUTINE 0x9000
// A register that short rules do not restore.
#define SCRATCH 12

// Function N has rule N. The last is generated code, and has none.
#define FUNCTION(number) (0x10000 * ((number) + 1) + 0x100)
#define GENERATED 4

static struct frame_rule rules[GENERATED];
static struct stack_page_record pages[2];
static struct replay replay;

static __u64 find_frame(__attribute__((unused)) void *context, __u64 process_addr,
			__attribute__((unused)) enum stack_end *why)
{
	if (process_addr >> 16 == GENERATED + 1)
		return process_addr;
	return (process_addr >> 16) - 1 < GENERATED ? file_frame(0, process_addr) : 0;
}

static const struct frame_rule *find_rule(__attribute__((unused)) void *context, __u64 frame)
{
	return &rules[(frame_file_offset(frame) >> 16) - 1];
}

// The leaf is function 0, and every function is a root.
static int reset(__attribute__((unused)) void **state)
{
	memset(pages, 0, sizeof(pages));
	pages[0].address = first_stack_page(STACK);
	pages[1].address = GOROUTINE;
	for (size_t i = 0; i < ARRAY_LEN(rules); i++)
		frame_rule_reset(&rules[i], RULE_STOP);
	replay = (struct replay){
		{ FUNCTION(0), ALL_REGISTERS, .values[REGISTER_SP] = STACK },
		{ .pages = pages, .page_count = ARRAY_LEN(pages) },
		{ .find_frame = find_frame, .find_rule = find_rule },
	};
	return 0;
}

static void put_word(uint64_t address, uint64_t word)
{
	memcpy(pages[address >= GOROUTINE].bytes + address % STACK_PAGE_BYTES, &word, sizeof(word));
}

// The return address is just below the CFA.
static struct frame_rule *set_rule(size_t function, uint8_t base, int32_t offset)
{
	struct frame_rule *rule = &rules[function];

	frame_rule_reset(rule, RULE_OFFSET);
	rule->cfa = (struct register_location){ .base = base, .offset = offset };
	rule->return_address = location_in_slot(REGISTER_RA, -8);
	return rule;
}

static void assert_stack(bool kernel_suffices, enum stack_end end, const __u64 *addresses)
{
	static struct stack_walk walk;
	size_t depth = 0;

	for (size_t i = 0; i < ARRAY_LEN(rules); i++)
		assert_true(frame_rule_is_valid(&rules[i], sizeof(rules[i])));
	assert_int_equal(assert_walks_agree(&replay, &walk), kernel_suffices);
	assert_int_equal(walk.end, end);
	for (; addresses[depth]; depth++)
		assert_int_equal(frame_file_offset(walk.frames[depth]), addresses[depth]);
	assert_int_equal(walk.frame_count, depth);
}

#define ASSERT_STACK(kernel_suffices, end, ...)                                                    \
	assert_stack(kernel_suffices, end, (__u64[]){ FUNCTION(0), __VA_ARGS__, 0 })

TEST(interrupted_caller_has_its_exact_address_and_may_have_no_frame)
{
	set_rule(0, REGISTER_SP, 16)->flags = RULE_CALLER_INTERRUPTED;
	put_word(STACK + 8, FUNCTION(1));
	set_rule(1, REGISTER_SP, 0)->return_address = (struct register_location){ .base = SCRATCH };
	replay.registers.values[SCRATCH] = FUNCTION(2);
	ASSERT_STACK(true, END_COMPLETE, FUNCTION(1), FUNCTION(2) - 1);
	rules[0].flags = 0;
	ASSERT_STACK(true, END_NO_PROGRESS, FUNCTION(1) - 1);
}

TEST(interrupted_caller_may_be_a_new_thread)
{
	set_rule(0, REGISTER_SP, 16)->flags = RULE_CALLER_INTERRUPTED;
	put_word(STACK + 8, FUNCTION(1));
	set_rule(1, REGISTER_SP, 16)->flags = RULE_ENDS_IN_CHILD;
	put_word(STACK + 24, FUNCTION(2));
	ASSERT_STACK(true, END_COMPLETE, FUNCTION(1));
	replay.registers.values[REGISTER_RESULT] = 1234;
	ASSERT_STACK(true, END_COMPLETE, FUNCTION(1), FUNCTION(2) - 1);
}

TEST(expression_is_left_to_user_space)
{
	const struct operation steps[] = { { DW_OP_bregx, REGISTER_SP, 40 },
					   { DW_OP_consts, .operand = -32 },
					   { .code = DW_OP_and } };

	set_rule(0, REGISTER_SP, 16);
	put_word(STACK + 8, FUNCTION(1));
	struct frame_rule *rule = set_rule(1, BASE_EXPRESSION, 0);

	rule->operation_count = rule->cfa.operation_count = ARRAY_LEN(steps);
	memcpy(rule->locations, steps, sizeof(steps));
	put_word(STACK + 24, FUNCTION(2));
	ASSERT_STACK(false, END_COMPLETE, FUNCTION(1) - 1, FUNCTION(2) - 1);
}

TEST(rule_with_a_stack_pointer_of_its_own_is_left_to_user_space)
{
	struct frame_rule *rule = set_rule(0, REGISTER_SP, 16);

	rule->locations[rule->location_count++] = location_in_slot(REGISTER_SP, -16);
	put_word(STACK, STACK + 256);
	put_word(STACK + 8, FUNCTION(1));
	set_rule(1, REGISTER_SP, 16);
	put_word(STACK + 256 + 8, FUNCTION(2));
	ASSERT_STACK(false, END_COMPLETE, FUNCTION(1) - 1, FUNCTION(2) - 1);
}

static void take_cfa_from_saved_register(int number)
{
	struct frame_rule *rule = set_rule(0, REGISTER_SP, 16);

	rule->locations[rule->location_count++] = location_in_slot(number, -16);
	put_word(STACK, STACK + 256);
	put_word(STACK + 8, FUNCTION(1));
	set_rule(1, (uint8_t)number, 16);
	put_word(STACK + 256 + 8, FUNCTION(2));
}

TEST(kernel_restores_two_registers)
{
	take_cfa_from_saved_register(REGISTER_FP);
	ASSERT_STACK(true, END_COMPLETE, FUNCTION(1) - 1, FUNCTION(2) - 1);
	take_cfa_from_saved_register(REGISTER_AUX);
	ASSERT_STACK(true, END_COMPLETE, FUNCTION(1) - 1, FUNCTION(2) - 1);
}

TEST(any_other_register_has_user_space_start_over_at_the_leaf)
{
	static struct sample_record record;
	static struct stack_walk walk;

	take_cfa_from_saved_register(SCRATCH);
	walk_in_kernel(&replay, SIZE_MAX, &record);
	assert_int_equal(record.user_frame_count, 0);
	finish_record(&replay, &record, &walk);
	assert_int_equal(walk.end, END_COMPLETE);
	assert_int_equal(walk.frame_count, 3);
}

TEST(generated_code_is_crossed_by_the_frame_pointer)
{
	set_rule(0, REGISTER_SP, 16);
	put_word(STACK + 8, FUNCTION(GENERATED));
	replay.registers.values[REGISTER_FP] = STACK + 64;
	put_word(STACK + 64 + 8, FUNCTION(1));
	ASSERT_STACK(true, END_COMPLETE, FUNCTION(GENERATED) - 1, FUNCTION(1) - 1);
	// A frame pointer that leads to no code was none.
	put_word(STACK + 64 + 8, 0x123);
	ASSERT_STACK(false, END_NO_UNWIND_INFO, FUNCTION(GENERATED) - 1);
}

TEST(call_to_c_leads_to_the_goroutine_only_if_the_copy_has_it)
{
	static struct sample_record record;
	static struct stack_walk walk;
	struct frame_rule *rule = set_rule(0, REGISTER_SP, 40);

	rule->kind = RULE_GOROUTINE;
	rule->cfa.addend = 16;
	put_word(STACK + 40, 0x100);
	put_word(STACK + 40 + GOROUTINE_SLOT_FROM_DEPTH, GOROUTINE);
	put_word(GOROUTINE + GOROUTINE_STACK_TOP_OFFSET, GOROUTINE + 0x800);
	put_word(GOROUTINE + 0x708, FUNCTION(1));
	ASSERT_STACK(true, END_COMPLETE, FUNCTION(1) - 1);
	replay.stack.page_count = 1;
	walk_in_kernel(&replay, 0, &record);
	finish_record(&replay, &record, &walk);
	assert_int_equal(walk.end, END_OUTSIDE_COPY);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(
			interrupted_caller_has_its_exact_address_and_may_have_no_frame, reset),
		cmocka_unit_test_setup(interrupted_caller_may_be_a_new_thread, reset),
		cmocka_unit_test_setup(expression_is_left_to_user_space, reset),
		cmocka_unit_test_setup(rule_with_a_stack_pointer_of_its_own_is_left_to_user_space,
				       reset),
		cmocka_unit_test_setup(kernel_restores_two_registers, reset),
		cmocka_unit_test_setup(any_other_register_has_user_space_start_over_at_the_leaf,
				       reset),
		cmocka_unit_test_setup(generated_code_is_crossed_by_the_frame_pointer, reset),
		cmocka_unit_test_setup(call_to_c_leads_to_the_goroutine_only_if_the_copy_has_it,
				       reset),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
