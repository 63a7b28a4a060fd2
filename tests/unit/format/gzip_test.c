#include "format/gzip.h"

#include "base/hash.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "tests/unit/check.h"

static struct error err;

TEST(any_size_comes_back)
{
	static const size_t sizes[] = { 0, 1, 256 * KIB - 1, 256 * KIB, 256 * KIB + 1, MIB };
	AUTO_BUFFER struct buffer noise = { 0 };

	while (noise.count < MIB)
		buffer_put_u64(&noise, hash_u64(noise.count));
	for (size_t i = 0; i < ARRAY_LEN(sizes); i++) {
		AUTO_BUFFER struct buffer packed = { 0 };
		AUTO_BUFFER struct buffer back = { 0 };

		assert_int_equal(gzip_compress(noise.items, sizes[i], NULL, &packed, &err), 0);
		assert_true(gzip_is_compressed(packed.items, packed.count));
		assert_int_equal(gzip_inflate(packed.items, packed.count, sizes[i], &back, &err),
				 0);
		assert_int_equal(back.count, sizes[i]);
		assert_memory_equal(back.items, noise.items, sizes[i]);
	}
}

TEST(members_in_a_row_are_joined)
{
	AUTO_BUFFER struct buffer packed = { 0 };
	AUTO_BUFFER struct buffer back = { 0 };

	assert_false(gzip_compress("ab", 2, NULL, &packed, &err) ||
		     gzip_compress("c", 2, NULL, &packed, &err));
	assert_int_equal(gzip_inflate(packed.items, packed.count, MIB, &back, &err), 0);
	assert_string_equal((char *)back.items, "abc");
}

TEST(a_bomb_is_stopped_near_the_limit)
{
	AUTO_FREE void *zeros = mem_alloc(16, MIB);
	AUTO_BUFFER struct buffer packed = { 0 };
	AUTO_BUFFER struct buffer back = { 0 };

	assert_int_equal(gzip_compress(zeros, 16 * MIB, NULL, &packed, &err), 0);
	assert_int_equal(gzip_inflate(packed.items, packed.count, MIB, &back, &err), -EFBIG);
	assert_contains(err.message, "limit of 1 MiB");
	assert_in_range(back.count, MIB, 2 * MIB);
}

TEST(a_cut_and_a_wrong_checksum_are_named)
{
	AUTO_BUFFER struct buffer packed = { 0 };
	AUTO_BUFFER struct buffer back = { 0 };

	assert_int_equal(gzip_compress("some text", 9, NULL, &packed, &err), 0);
	for (size_t size = 0; size < packed.count; size++) {
		assert_int_equal(gzip_inflate(packed.items, size, MIB, &back, &err), -EBADMSG);
		assert_contains(err.message, "cut short");
	}
	packed.items[packed.count - 8] ^= 1;
	assert_int_equal(gzip_inflate(packed.items, packed.count, MIB, &back, &err), -EBADMSG);
	assert_contains(err.message, "damaged");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_size_comes_back),
		cmocka_unit_test(members_in_a_row_are_joined),
		cmocka_unit_test(a_bomb_is_stopped_near_the_limit),
		cmocka_unit_test(a_cut_and_a_wrong_checksum_are_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
