// A page of unwind rows from the rules worker, and a walk by those rules.
#include "base/numbers.h"
#include "tests/fuzz/fuzz.h"
#include "unwind/finish.h"
#include "unwind/rule_page.h"

#define STACK_ADDR 0x7000000

static __u64 find_frame(__attribute__((unused)) void *context, __u64 process_addr,
			__attribute__((unused)) enum stack_end *why)
{
	return file_frame(1, process_addr % RULE_PAGE_BYTES);
}

static const struct frame_rule *find_rule(void *page, __u64 frame)
{
	return rule_page_find(page, frame % RULE_PAGE_BYTES);
}

// The stack holds the input too, so that the fuzzer can steer what the rules read.
static void walk_from(struct rule_page *page, uint64_t pc, const struct stack_page_record *stack)
{
	static struct sample_record record;
	static struct stack_walk walk;

	record.registers = (struct registers){ .pc = pc, .known = ALL_REGISTERS };
	for (size_t i = 0; i < REGISTER_COUNT; i++)
		record.registers.values[i] = STACK_ADDR + STACK_PAGE_BYTES / 2;
	walk.frame_count = 0;
	stack_walk_start(&walk, &record);
	REQUIRE(stack_walk_finish(&walk, &(struct stack_copy){ .pages = stack, .page_count = 1 },
				  (struct code_source){ .find_frame = find_frame,
							.find_rule = find_rule,
							.context = page }));
	REQUIRE(walk.end < END_COUNT && walk.frame_count <= MAX_USER_FRAMES);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct stack_page_record stack = { .address = STACK_ADDR };
	struct rule_page *page = rule_page_parse(data, size);

	if (!page)
		return 0;
	for (size_t done = 0; done < sizeof(stack.bytes); done += size)
		memcpy(stack.bytes + done, data, MIN(size, sizeof(stack.bytes) - done));
	VEC_FOREACH(rule, &page->rules)
		REQUIRE(frame_rule_shorten(*rule).kind <= RULE_GOROUTINE);
	for (size_t i = 0; i < MIN(page->row_count, 64); i++)
		walk_from(page, page->rows[i].offset, &stack);
	rule_page_destroy(page);
	return 0;
}
