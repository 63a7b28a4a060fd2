// Plain memory stands where the kernel's arrays would be mapped.
#include "sampler/tables.h"

#include "base/numbers.h"
#include "tests/unit/check.h"

static union table_slot slots[16];
static struct row_block blocks[8];
static struct rule rules[4];
static __u64 rule_cache[2];
static __u32 slot_of_pid[8]; // plus one
static struct page_rows pages[8];
static int waits;
static struct tables *tables;

static bool link_entry(void *context, const char *map, const void *key, const void *value)
{
	(void)context;
	if (!strcmp(map, "processes"))
		slot_of_pid[*(const __u32 *)key] = value ? *(const __u32 *)value + 1 : 0;
	else
		pages[*(const __u64 *)key] =
			value ? *(const struct page_rows *)value : (struct page_rows){ 0 };
	return true;
}

static void count_wait(void *context)
{
	(void)context;
	waits++;
}

static int set_up(__attribute__((unused)) void **state)
{
	memset(slot_of_pid, 0, sizeof(slot_of_pid));
	memset(pages, 0, sizeof(pages));
	waits = 0;
	tables = tables_create(&(struct kernel_tables){ { slots, ARRAY_LEN(slots) },
							{ blocks, ARRAY_LEN(blocks) },
							{ rules, ARRAY_LEN(rules) },
							{ rule_cache, ARRAY_LEN(rule_cache) },
							8,
							8,
							link_entry,
							count_wait,
							NULL });
	return 0;
}

static int tear_down(__attribute__((unused)) void **state)
{
	tables_destroy(tables);
	return 0;
}

static void install_process(__u32 pid)
{
	const struct table_mapping mappings[4] = { [3].start = pid };

	tables_install_process(tables, pid,
			       &(struct table_header){ .exec_id = pid, .mapping_count = 4 },
			       mappings);
}

// The page has a row for each frame size, 16 bytes apart.
static void install_page(__u64 page, const int sizes[3])
{
	const struct row rows[] = { { 0, 0 }, { 16, 1 }, { 32, 2 } };
	struct rule wanted[3];

	for (size_t i = 0; i < ARRAY_LEN(wanted); i++)
		wanted[i] = (struct rule){ RULE_OFFSET, .cfa_offset = sizes[i] };
	tables_install_page(tables, page, rows, ARRAY_LEN(rows), wanted, ARRAY_LEN(wanted));
}

static const struct rule *rule_of(__u64 page, size_t row)
{
	return &rules[blocks[pages[page].first_block].rows[row].rule_id];
}

static bool is_page_one(void *context, __u64 page)
{
	(void)context;
	return page == 1;
}

TEST(the_oldest_process_makes_way_only_after_the_programs_have_ended)
{
	for (__u32 pid = 1; pid <= 3; pid++)
		install_process(pid);
	assert_int_equal(waits, 0);
	install_process(4);
	assert_int_equal(waits, 1);
	assert_false(slot_of_pid[1] || tables_have_process(tables, 1));
	for (__u32 pid = 3; pid <= 4; pid++) {
		assert_int_equal(slots[slot_of_pid[pid] - 1].header.exec_id, pid);
		assert_int_equal(slots[slot_of_pid[pid] + 3].mapping.start, pid);
	}
	tables_remove_process(tables, 4);
	assert_int_equal(slot_of_pid[4], 0);
}

TEST(pages_share_their_rules_and_equal_rows_become_one)
{
	install_page(1, (int[]){ 8, 8, 16 });
	install_page(2, (int[]){ 16, 8, 16 });
	assert_int_equal(pages[1].row_count, 2);
	assert_int_equal(blocks[pages[1].first_block].rows[1].offset, 32);
	assert_int_equal(rule_of(1, 1)->cfa_offset, 16);
	assert_ptr_equal(rule_of(1, 0), rule_of(2, 1));
}

TEST(a_stale_page_goes_and_the_cache_of_rules_is_cleared)
{
	install_page(1, (int[]){ 8, 8, 8 });
	install_page(2, (int[]){ 8, 8, 8 });
	rule_cache[1] = 7;
	tables_remove_pages(tables, is_page_one, NULL);
	assert_int_equal(pages[1].row_count + rule_cache[1], 0);
	assert_true(tables_have_page(tables, 2));
	tables_remove_pages(tables, is_page_one, NULL);
	assert_int_equal(waits, 1);
}

TEST(a_rule_that_finds_no_room_copies_the_stack_until_the_rules_start_over)
{
	install_page(2, (int[]){ 8, 16, 24 });
	install_page(3, (int[]){ 32, 8, 8 });
	assert_int_equal(rule_of(3, 0)->kind, RULE_COPY);
	tables_remove_pages(tables, is_page_one, NULL);
	assert_false(tables_have_page(tables, 2) || tables_have_page(tables, 3));
	install_page(3, (int[]){ 32, 8, 8 });
	assert_int_equal(rule_of(3, 0)->cfa_offset, 32);
}

#define WITH_TABLES(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_TABLES(the_oldest_process_makes_way_only_after_the_programs_have_ended),
		WITH_TABLES(pages_share_their_rules_and_equal_rows_become_one),
		WITH_TABLES(a_stale_page_goes_and_the_cache_of_rules_is_cleared),
		WITH_TABLES(a_rule_that_finds_no_room_copies_the_stack_until_the_rules_start_over),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
