#include "unwind/rule_page.h"

#include <dwarf.h>

#include "base/hash.h"
#include "base/numbers.h"
#include "tests/unit/check.h"
#include "unwind/evaluate.h"
#include "unwind/frame_shape.h"

#define STACK 0x7000

static struct frame_rule rule_of(const struct operation *steps, size_t count)
{
	struct frame_rule rule = {
		.kind = RULE_OFFSET,
		.operation_count = (uint8_t)count,
		.cfa = { .base = BASE_EXPRESSION, .operation_count = (uint8_t)count },
	};

	memcpy(rule.locations, steps, count * sizeof(*steps));
	return rule;
}

// The stack's words are 0, 10, 20 and so on. Gives the value, or the end negated.
static int64_t evaluate(const struct frame_rule *rule, const struct register_location *location)
{
	static struct stack_page_record page = { .address = STACK };
	const struct stack_copy stack = { .pages = &page, .page_count = 1 };
	struct registers registers = { .known = REGISTER_BIT(REGISTER_SP) };
	__u64 value;

	for (uint64_t i = 0; i < STACK_PAGE_BYTES / sizeof(value); i++)
		memcpy(page.bytes + i * sizeof(value), &(uint64_t){ 10 * i }, sizeof(value));
	registers.values[REGISTER_SP] = STACK;
	enum stack_end end = evaluate_location(
		&(struct evaluation){ .stack = &stack, .registers = &registers, .rule = rule },
		location, &value);

	return end ? -(int64_t)end : (int64_t)value;
}

#define assert_value(expected, ...)                                                                \
	do {                                                                                       \
		const struct operation steps[] = { __VA_ARGS__ };                                  \
		struct frame_rule rule = rule_of(steps, ARRAY_LEN(steps));                         \
		assert_int_equal(evaluate(&rule, &rule.cfa), expected);                            \
	} while (0)
#define NUMBER(value) ((struct operation){ DW_OP_consts, 0, value })
#define SP(offset) ((struct operation){ DW_OP_bregx, REGISTER_SP, offset })
#define OP(name) ((struct operation){ DW_OP_##name, 0, 0 })

TEST(a_page_that_was_absent_is_not_outside_the_copy)
{
	static const struct stack_page_record page = { .address = STACK };
	const struct stack_copy stack = { &page, 1, false, { STACK - 4096, 3 * 4096ULL } };
	__u64 word;

	assert_int_equal(stack_copy_read(&stack, &word, 8, STACK - 8), END_UNREADABLE_STACK);
	assert_int_equal(stack_copy_read(&stack, &word, 8, STACK + 4096), END_UNREADABLE_STACK);
	assert_int_equal(stack_copy_read(&stack, &word, 8, STACK + 8192), END_OUTSIDE_COPY);
}

TEST(expressions_give_their_values)
{
	assert_value(5, NUMBER(8), NUMBER(3), OP(minus));
	assert_value(3, NUMBER(5), NUMBER(8), OP(swap), OP(minus));
	assert_value(1, NUMBER(-1), NUMBER(0), OP(lt));
	assert_value(34, SP(24), OP(deref), NUMBER(2), OP(dup), OP(mul), OP(plus));
	assert_value(STACK, SP(63), NUMBER(-64), OP(and));
}

TEST(expressions_that_cannot_be_followed_say_why)
{
	assert_value(-END_UNSUPPORTED_RULE, NUMBER(1), OP(plus));
	assert_value(-END_UNSUPPORTED_RULE, NUMBER(1), OP(skip));
	assert_value(-END_UNSUPPORTED_RULE, OP(call_frame_cfa));
	assert_value(-END_UNSUPPORTED_RULE, { DW_OP_bregx, REGISTER_FP, 0 });
	assert_value(-END_OUTSIDE_COPY, SP(STACK_PAGE_BYTES - 4), OP(deref));
	assert_value(-END_OUTSIDE_COPY, SP(-8), OP(deref));
}

static void write_example(struct buffer *bytes)
{
	const struct operation steps[] = { SP(8), OP(deref), NUMBER(8), OP(plus) };
	struct page_writer writer = { 0 };
	struct frame_rule rule;

	frame_shape_rule(&(struct frame_shape){ .height = 32, .saved[REGISTER_FP] = 16 }, &rule);
	page_writer_set(&writer, 10, 100, &rule);
	rule = rule_of(steps, ARRAY_LEN(steps));
	page_writer_set(&writer, 50, 60, &rule);
	page_writer_finish(&writer, bytes);
}

TEST(a_page_survives_the_wire)
{
	AUTO_BUFFER struct buffer bytes = { 0 };

	write_example(&bytes);
	struct rule_page *page = rule_page_parse(bytes.items, bytes.count);

	assert_int_equal(page->row_count, 5);
	assert_int_equal(rule_page_find(page, 9)->kind, RULE_FRAME_POINTER);
	assert_int_equal(frame_rule_shorten(rule_page_find(page, 10)).base, REGISTER_SP);
	assert_int_equal(frame_rule_shorten(rule_page_find(page, 59)).kind, RULE_COPY);
	assert_int_equal(evaluate(rule_page_find(page, 59), &rule_page_find(page, 59)->cfa), 18);
	assert_ptr_equal(rule_page_find(page, 60), rule_page_find(page, 10));
	assert_int_equal(rule_page_find(page, RULE_PAGE_BYTES - 1)->kind, RULE_FRAME_POINTER);
	rule_page_destroy(page);
}

// The sanitizers judge whether using the ones that are accepted is safe.
TEST(a_damaged_page_is_refused_or_safe_to_use)
{
	size_t refused = 0;

	for (uint64_t turn = 1; turn <= 2000; turn++) {
		AUTO_BUFFER struct buffer bytes = { 0 };

		write_example(&bytes);
		bytes.items[hash_u64(turn) % bytes.count] = (uint8_t)hash_u64(~turn);
		struct rule_page *page =
			rule_page_parse(bytes.items, bytes.count - (turn % 10 ? 0 : turn % 99));

		refused += !page;
		for (size_t i = 0; page && i < page->row_count; i++) {
			const struct frame_rule *rule = rule_page_find(page, page->rows[i].offset);

			assert_true(frame_rule_shorten(rule).kind <= RULE_GOROUTINE);
			evaluate(rule, &rule->cfa);
			evaluate(rule, &rule->return_address);
		}
		rule_page_destroy(page);
	}
	assert_in_range(refused, 200, 1800);
}

TEST(later_rules_replace_earlier_ones_wherever_they_overlap)
{
	static int32_t expected[RULE_PAGE_BYTES];
	AUTO_BUFFER struct buffer bytes = { 0 };
	struct page_writer writer = { 0 };

	// On a coarse grid, so that ranges often meet exactly, and reach both ends of the page.
	for (uint64_t i = 0; i < 300; i++) {
		uint32_t start = hash_u64(3 * i) % 256 * 256;
		uint32_t end = start + hash_u64(3 * i + 1) % 8 * 256;
		struct frame_rule rule = { .kind = RULE_OFFSET,
					   .cfa.offset =
						   8 + 8 * (int32_t)(hash_u64(3 * i + 2) % 4) };

		page_writer_set(&writer, start, end, &rule);
		for (uint32_t offset = start; offset < MIN(end, RULE_PAGE_BYTES); offset++)
			expected[offset] = rule.cfa.offset;
	}
	page_writer_finish(&writer, &bytes);
	struct rule_page *page = rule_page_parse(bytes.items, bytes.count);

	assert_non_null(page);
	for (uint32_t offset = 0; offset < RULE_PAGE_BYTES; offset++)
		assert_int_equal(rule_page_find(page, offset)->cfa.offset, expected[offset]);
	rule_page_destroy(page);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_page_that_was_absent_is_not_outside_the_copy),
		cmocka_unit_test(expressions_give_their_values),
		cmocka_unit_test(expressions_that_cannot_be_followed_say_why),
		cmocka_unit_test(a_page_survives_the_wire),
		cmocka_unit_test(later_rules_replace_earlier_ones_wherever_they_overlap),
		cmocka_unit_test(a_damaged_page_is_refused_or_safe_to_use),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
