#include "proc/mapping_budget.h"

#include "base/clock.h"
#include "tests/unit/check.h"

static void note_dropped(void *dropped, uint32_t pid)
{
	*(unsigned *)dropped |= 1U << (pid - 100);
}

TEST(longest_idle_loses_its_table_and_only_later_its_mappings)
{
	const struct code_region code = { .start = 0x1000, .end = 0x2000, .path = "" };
	struct hashmap processes = { 0 };
	struct process *process[4];
	unsigned dropped = 0;

	for (uint32_t i = 0; i < 4; i++) {
		process[i] = process_create(100 + i, i, NULL);
		address_space_map(&process[i]->code.space, &code, i);
		hashmap_put(&processes, 100 + i, process[i]);
	}
	size_t budget = 2 * process_code_memory(&process[0]->code);
	uint64_t later_ns = monotonic_ns() + 1000 * NS_PER_SEC;

	mapping_budget_enforce(&processes, budget, 4, note_dropped, &dropped);
	assert_int_equal(dropped, 0);
	mapping_budget_enforce(&processes, budget, later_ns, note_dropped, &dropped);
	assert_int_equal(dropped, 3);
	assert_non_null(process_code_find(&process[0]->code, code.start, later_ns));

	// A sample of this one was still in the kernel.
	process_note_activity(process[1], later_ns);
	mapping_budget_enforce(&processes, budget, later_ns, note_dropped, &dropped);
	assert_int_equal(dropped, 7);
	for (uint32_t i = 0; i < 4; i++) {
		assert_int_equal(process_code_is_known_at(&process[i]->code, later_ns), i != 0);
		process_destroy(process[i]);
	}
	hashmap_free(&processes);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(longest_idle_loses_its_table_and_only_later_its_mappings),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
