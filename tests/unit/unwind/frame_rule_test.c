#include "unwind/frame_rule.h"

#include "tests/unit/check.h"
#include "unwind/evaluate.h"

#define SYSTEM_SP 0x7000
#define GOROUTINE 0x9000
#define DEPTH_SLOT 40

static void put_word(struct stack_page_record *page, uint64_t address, uint64_t word)
{
	memcpy(page->bytes + (address - page->address), &word, sizeof(word));
}

static void make_goroutine_rule(struct frame_rule *rule)
{
	frame_rule_reset(rule, RULE_OFFSET);
	rule->return_address = (struct recipe){ .base = BASE_CFA, .in_memory = true, .offset = -8 };
	frame_rule_set_goroutine_cfa(rule, DEPTH_SLOT, 16);
	assert_true(frame_rule_is_valid(rule, frame_rule_size(rule)));
}

TEST(call_to_c_leads_to_the_goroutine_only_if_the_copy_has_it)
{
	static struct stack_page_record pages[] = { { .address = SYSTEM_SP },
						    { .address = GOROUTINE } };
	const struct registers registers = { .known = REGISTER_BIT(REGISTER_SP),
					     .values[REGISTER_SP] = SYSTEM_SP };
	struct stack_copy stack = { pages, .page_count = 2 };
	struct frame_rule rule;
	const struct evaluation in = { &stack, &registers, .rule = &rule };
	__u64 cfa;

	make_goroutine_rule(&rule);
	put_word(&pages[0], SYSTEM_SP + DEPTH_SLOT, 0x100);
	put_word(&pages[0], SYSTEM_SP + DEPTH_SLOT + GOROUTINE_SLOT_FROM_DEPTH, GOROUTINE);
	put_word(&pages[1], GOROUTINE + 8, 0xc800);
	assert_int_equal(evaluate_recipe(&in, &rule.cfa, &cfa), END_COMPLETE);
	assert_int_equal(cfa, 0xc710);
	stack.page_count = 1;
	assert_int_equal(evaluate_recipe(&in, &rule.cfa, &cfa), END_OUTSIDE_COPY);
}

TEST(kernel_gets_a_goroutine_rule_only_for_exactly_that_expression)
{
	struct frame_rule rule;

	make_goroutine_rule(&rule);
	struct rule shortened = frame_rule_shorten(&rule);

	assert_int_equal(shortened.kind, RULE_GOROUTINE);
	assert_int_equal(shortened.cfa_offset, DEPTH_SLOT);
	assert_int_equal(shortened.addend, 16);
	((struct operation *)frame_rule_operations(&rule))[2].operand = 0;
	assert_int_equal(frame_rule_shorten(&rule).kind, RULE_COPY);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(call_to_c_leads_to_the_goroutine_only_if_the_copy_has_it),
		cmocka_unit_test(kernel_gets_a_goroutine_rule_only_for_exactly_that_expression),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
