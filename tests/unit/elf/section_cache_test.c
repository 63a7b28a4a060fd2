#include "elf/section_cache.h"

#include "tests/unit/check.h"

static struct section_key key_of(uint64_t inode)
{
	return (struct section_key){ .file.inode = inode };
}

static const uint8_t *add(uint64_t inode, size_t size)
{
	struct section_key key = key_of(inode);
	uint8_t *bytes = section_cache_reserve(size);

	section_cache_publish(bytes, &key);
	return bytes;
}

static bool has(struct section_key key, size_t size)
{
	const uint8_t *bytes = section_cache_find(&key, size);

	if (bytes)
		section_cache_release(bytes);
	return bytes != NULL;
}

TEST(least_recently_used_section_makes_way)
{
	section_cache_trim(250);
	section_cache_release(add(1, 100));
	section_cache_release(add(2, 100));
	assert_true(has(key_of(1), 100));
	section_cache_release(add(3, 100));
	assert_true(has(key_of(1), 100));
	assert_false(has(key_of(2), 100));
	section_cache_trim(0);
	assert_false(has(key_of(1), 100));
}

TEST(section_in_use_stays_whatever_the_limit)
{
	const uint8_t *bytes = add(1, 100);

	section_cache_trim(0);
	assert_true(has(key_of(1), 100));
	section_cache_release(bytes);
	assert_false(has(key_of(1), 100));
}

TEST(file_that_was_rewritten_is_another)
{
	struct section_key rewritten = key_of(1);

	rewritten.file.changed_ns++;
	section_cache_trim(250);
	section_cache_release(add(1, 100));
	assert_false(has(rewritten, 100));
	section_cache_trim(0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(least_recently_used_section_makes_way),
		cmocka_unit_test(section_in_use_stays_whatever_the_limit),
		cmocka_unit_test(file_that_was_rewritten_is_another),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
