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
	struct hashmap images = { 0 };
	struct image *image[4];
	unsigned dropped = 0;

	for (uint32_t i = 0; i < 4; i++) {
		image[i] = image_create(100 + i, i, NULL);
		address_space_map(&image[i]->space, &code, i);
		hashmap_put(&images, 100 + i, image[i]);
	}
	size_t budget = 2 * image_memory(image[0]);
	uint64_t later_ns = monotonic_ns() + 1000 * NS_PER_SEC;

	mapping_budget_enforce(&images, budget, 4, note_dropped, &dropped);
	assert_int_equal(dropped, 0);
	mapping_budget_enforce(&images, budget, later_ns, note_dropped, &dropped);
	assert_int_equal(dropped, 3);
	assert_non_null(image_find_code(image[0], code.start, later_ns));

	// A sample of this one was still in the kernel.
	image_note_activity(image[1], later_ns);
	mapping_budget_enforce(&images, budget, later_ns, note_dropped, &dropped);
	assert_int_equal(dropped, 7);
	for (uint32_t i = 0; i < 4; i++) {
		assert_int_equal(image_is_known_at(image[i], later_ns), i != 0);
		image_destroy(image[i]);
	}
	hashmap_free(&images);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(longest_idle_loses_its_table_and_only_later_its_mappings),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
