#include "base/numbers.h"
#include "elf/address_batch.h"
#include "elf/alias.h"
#include "tests/unit/check.h"

TEST(batch_is_sorted_without_repeats_and_seeks_as_a_scan_would)
{
	uint64_t addrs[] = { 50, 10, 70, 30, 10, 60, 20, 40, 70 };
	struct address_batch whole = batch_arrange(addrs, ARRAY_LEN(addrs));

	assert_int_equal(whole.count, 7);
	for (size_t count = 0; count <= whole.count; count++) {
		for (uint64_t wanted = 1; wanted < 90; wanted++)
			assert_int_equal(batch_seek((struct address_batch){ addrs, count }, wanted),
					 MIN((wanted - 1) / 10, count));
	}
}

TEST(aliases_have_one_order)
{
	const struct alias best_first[] = {
		{ .name = "read@@GLIBC_2.2.5" },
		{ .name = "reed" },
		{ .name = "read64" },
		{ .name = "get", .is_weak = true },
		{ .name = "__read" },
		{ .name = "rd", .is_local = true },
		{ .name = "r", .is_marker = true },
	};

	for (size_t i = 0; i < ARRAY_LEN(best_first); i++) {
		for (size_t j = 0; j < ARRAY_LEN(best_first); j++)
			assert_int_equal(alias_is_better(&best_first[i], &best_first[j]), i < j);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(batch_is_sorted_without_repeats_and_seeks_as_a_scan_would),
		cmocka_unit_test(aliases_have_one_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
