#include "base/buffer.h"
#include "base/hashmap.h"
#include "base/numbers.h"
#include "base/pool.h"
#include "base/scope.h"
#include "tests/unit/check.h"

static int compare_ints(const void *a, const void *b)
{
	return COMPARE(*(const int *)a, *(const int *)b);
}

TEST(vec_keeps_items_as_it_grows)
{
	AUTO_VEC VEC(int) numbers = { 0 };
	int expected = 0;

	VEC_FOREACH(number, &numbers)
		fail();
	for (int i = 999; i >= 3; i--)
		VEC_PUSH(&numbers, i);
	VEC_APPEND(&numbers, ((int[]){ 2, 0, 1 }), 3);
	assert_int_equal(*VEC_LAST(&numbers), 1);
	VEC_SORT(&numbers, compare_ints);
	VEC_FOREACH(number, &numbers)
		assert_int_equal(*number, expected++);
	assert_int_equal(expected, 1000);
}

TEST(vec_can_push_one_of_its_own_items)
{
	AUTO_VEC VEC(int) numbers = { 0 };

	VEC_PUSH(&numbers, 7);
	for (int i = 0; i < 100; i++)
		VEC_PUSH(&numbers, numbers.items[i] + 1);
	assert_int_equal(*VEC_LAST(&numbers), 107);
}

TEST(hashmap_agrees_with_an_array_through_puts_and_removals)
{
	static char values[256];
	AUTO(hashmap_free) struct hashmap map = { 0 };
	void *model[500] = { 0 };
	uint64_t random = 1;
	size_t count = 0;

	assert_null(hashmap_get(&map, 0));
	assert_null(hashmap_remove(&map, 0));
	for (int step = 0; step < 100000; step++) {
		random = random * 6364136223846793005U + 1;
		uint64_t key = (random >> 33) % ARRAY_LEN(model);
		void *value = random >> 63 ? &values[(random >> 20) & 255] : NULL;

		assert_ptr_equal(value ? hashmap_put(&map, key << 40, value)
				       : hashmap_remove(&map, key << 40),
				 model[key]);
		count += (size_t)(!!value - !!model[key]);
		model[key] = value;
		assert_int_equal(map.count, count);
	}
	for (uint64_t key = 0; key < ARRAY_LEN(model); key++)
		assert_ptr_equal(hashmap_get(&map, key << 40), model[key]);
	HASHMAP_FOREACH(entry, &map) {
		assert_ptr_equal(entry->value, model[entry->key >> 40]);
		count--;
	}
	assert_int_equal(count, 0);
}

TEST(pool_numbers_distinct_items_and_never_moves_them)
{
	AUTO(pool_free) struct pool pool = { 0 };
	uint32_t id;

	assert_false(pool_find(&pool, "a", 1, &id));
	assert_int_equal(pool_add_string(&pool, "a"), 0);
	const void *first = pool_get(&pool, 0);

	for (int round = 0; round < 2; round++) {
		for (uint32_t i = 1; i < 50000; i++)
			assert_int_equal(pool_add(&pool, &i, sizeof(i)), i);
	}
	assert_int_equal(pool_count(&pool), 50000);
	assert_ptr_equal(pool_get(&pool, 0), first);
	assert_true(pool_find(&pool, &(uint32_t){ 777 }, sizeof(uint32_t), &id));
	assert_int_equal(id, 777);
	assert_in_range(pool_memory(&pool), 50000 * 8, 50000 * 64);
}

TEST(pool_items_of_any_size_are_aligned_and_terminated)
{
	static const size_t sizes[] = { 0, 1, 7, 8, 9, 255, 256, 100000, 3 };
	AUTO(pool_free) struct pool pool = { 0 };
	AUTO_FREE char *text = memset(mem_alloc(100000, 1), 'x', 100000);

	for (uint32_t i = 0; i < ARRAY_LEN(sizes); i++)
		assert_int_equal(pool_add(&pool, text, sizes[i]), i);
	for (uint32_t i = 0; i < ARRAY_LEN(sizes); i++) {
		assert_int_equal((uintptr_t)pool_get(&pool, i) % 8, 0);
		assert_int_equal(strlen(pool_get(&pool, i)), sizes[i]);
		assert_int_equal(pool_size(&pool, i), sizes[i]);
	}
}

TEST(cursor_reads_back_a_buffer_and_then_fails_for_good)
{
	AUTO_BUFFER struct buffer buffer = { 0 };

	buffer_put_u32(&buffer, 5);
	buffer_put_string(&buffer, "name");
	buffer_put_u64(&buffer, UINT64_MAX);
	buffer_put(&buffer, "open", 4);
	struct cursor cursor = cursor_over(buffer.items, buffer.count);

	assert_int_equal(CURSOR_READ(&cursor, uint32_t), 5);
	assert_string_equal(cursor_string(&cursor), "name");
	assert_int_equal(CURSOR_READ(&cursor, uint64_t), UINT64_MAX);
	assert_false(cursor.failed);
	assert_string_equal(cursor_string(&cursor), "");
	assert_true(cursor.failed);
	assert_int_equal(CURSOR_READ(&cursor, uint8_t), 0);
}

TEST(cursor_decodes_leb128)
{
	struct cursor cursor = cursor_over("\xe5\x8e\x26\xc0\xbb\x78\x7f\x80", 8);

	assert_int_equal(cursor_leb128(&cursor, false), 624485);
	assert_int_equal(cursor_leb128(&cursor, true), -123456);
	assert_int_equal(cursor_leb128(&cursor, false), 127);
	assert_false(cursor.failed);
	cursor_leb128(&cursor, false);
	assert_true(cursor.failed);

	cursor = cursor_over("\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01", 11);
	cursor_leb128(&cursor, false);
	assert_true(cursor.failed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(vec_keeps_items_as_it_grows),
		cmocka_unit_test(vec_can_push_one_of_its_own_items),
		cmocka_unit_test(hashmap_agrees_with_an_array_through_puts_and_removals),
		cmocka_unit_test(pool_numbers_distinct_items_and_never_moves_them),
		cmocka_unit_test(pool_items_of_any_size_are_aligned_and_terminated),
		cmocka_unit_test(cursor_reads_back_a_buffer_and_then_fails_for_good),
		cmocka_unit_test(cursor_decodes_leb128),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
