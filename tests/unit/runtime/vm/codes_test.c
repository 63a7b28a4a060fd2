#include "runtime/vm/codes.h"

#include "base/clock.h"
#include "base/scope.h"
#include "runtime/vm/table.h"
#include "tests/unit/check.h"

#define EXEC_ID 7

// outer() is compiled at [100, 200). A call in inner(), which is inlined, returns to 150.
static const struct table {
	struct vm_table_header header;
	struct vm_point points[1];
	struct vm_scope scopes[3];
	struct vm_function functions[2];
	char text[20];
} sound = { { 1, 3, 2, 20, 100, 200, false, true },
	    { { 150, 2 } },
	    { { 0, 0, 0 }, { 11, 0, 0 }, { 22, 2, 1 } },
	    { { 0, 12, 10 }, { 6, 12, 20 } },
	    "outer\0inner\0A.java" };

static struct vm_site site_at(__u64 compile_id, uint32_t offset)
{
	return (struct vm_site){
		vm_frame(RUNTIME_jvm, VM_CODE, compile_id << VM_PLACE_BITS | offset), 0
	};
}

static bool add(struct vm_codes *codes, __u64 compile_id, struct table table)
{
	struct cursor cursor = cursor_over(&table, sizeof(table));

	return vm_codes_add(codes, EXEC_ID, site_at(compile_id, 100), &cursor);
}

// "inner:22 outer:11", with a "?" if calls may have been inlined unseen.
static char *describe(struct vm_codes *codes, struct vm_site frame)
{
	AUTO(names_free) struct names names = { 0 };
	bool lacks_inlining = false;
	char text[100] = "";

	if (!vm_codes_name(codes, vm_codes_resolve(codes, EXEC_ID, frame, &lacks_inlining), &names))
		return mem_strdup("unnamed");
	VEC_FOREACH(each, &names.frames)
		snprintf(text + strlen(text), sizeof(text) - strlen(text), " %s:%u", each->name,
			 each->line);
	return mem_printf("%s%s", text + 1, lacks_inlining ? "?" : "");
}

TEST(a_safepoint_holds_only_for_its_own_call)
{
	AUTO(vm_codes_free) struct vm_codes codes = { 0 };

	assert_true(add(&codes, 1, sound));
	assert_new_string(describe(&codes, site_at(1, 149)), "inner:22 outer:11");
	assert_new_string(describe(&codes, site_at(1, 148)), "outer:0?");
	assert_new_string(describe(&codes, site_at(1, 150)), "outer:0?");
}

TEST(with_debug_non_safepoints_a_point_holds_back_to_the_one_before)
{
	AUTO(vm_codes_free) struct vm_codes codes = { 0 };
	struct table table = sound;

	table.header.points_are_ranges = true;
	table.header.may_hide_calls = false;
	assert_true(add(&codes, 1, table));
	assert_new_string(describe(&codes, site_at(1, 120)), "inner:22 outer:11");
	assert_new_string(describe(&codes, site_at(1, 150)), "outer:0");
}

TEST(other_code_at_the_same_place_has_no_name)
{
	AUTO(vm_codes_free) struct vm_codes codes = { 0 };

	assert_true(add(&codes, 1, sound));
	assert_new_string(describe(&codes, site_at(2, 149)), "unnamed");
	assert_new_string(describe(&codes, site_at(1, 200)), "unnamed");
	assert_int_equal(vm_codes_known_since(&codes, EXEC_ID + 1, site_at(1, 149)), NO_DEADLINE);
}

TEST(code_that_could_not_be_read_is_asked_for_again)
{
	AUTO(vm_codes_free) struct vm_codes codes = { 0 };

	assert_true(add(&codes, 1, (struct table){ 0 }));
	assert_new_string(describe(&codes, site_at(1, 149)), "unnamed");
	nanosleep(&(struct timespec){ .tv_nsec = VM_RETRY_NS + 1 }, NULL);
	assert_int_equal(vm_codes_known_since(&codes, EXEC_ID, site_at(1, 149)), NO_DEADLINE);
	assert_true(add(&codes, 1, sound));
	assert_new_string(describe(&codes, site_at(1, 149)), "inner:22 outer:11");
}

TEST(a_damaged_table_is_refused)
{
	AUTO(vm_codes_free) struct vm_codes codes = { 0 };
	struct table tables[] = { sound, sound, sound, sound, sound };

	tables[0].header.text_bytes = 1000;
	tables[1].points[0].scope = 3;
	tables[2].scopes[2].caller = 3;
	tables[3].scopes[1].function = 2;
	tables[4].functions[1].file = 20;
	for (size_t i = 0; i < sizeof(tables) / sizeof(*tables); i++)
		assert_false(add(&codes, 1, tables[i]));
	assert_int_equal(codes.bytes, 0);
}

TEST(the_least_recently_used_table_makes_way_and_idle_ones_go)
{
	AUTO(vm_codes_free) struct vm_codes codes = { 0 };

	assert_true(add(&codes, 1, sound) && add(&codes, 2, sound));
	vm_codes_trim(&codes, SIZE_MAX, 10);
	free(describe(&codes, site_at(1, 149)));
	vm_codes_trim(&codes, codes.bytes / 2, 10);
	assert_new_string(describe(&codes, site_at(2, 149)), "unnamed");
	assert_new_string(describe(&codes, site_at(1, 149)), "inner:22 outer:11");
	for (int i = 0; i <= 10; i++)
		vm_codes_trim(&codes, SIZE_MAX, 10);
	assert_int_equal(codes.bytes, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_safepoint_holds_only_for_its_own_call),
		cmocka_unit_test(with_debug_non_safepoints_a_point_holds_back_to_the_one_before),
		cmocka_unit_test(other_code_at_the_same_place_has_no_name),
		cmocka_unit_test(code_that_could_not_be_read_is_asked_for_again),
		cmocka_unit_test(a_damaged_table_is_refused),
		cmocka_unit_test(the_least_recently_used_table_makes_way_and_idle_ones_go),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
