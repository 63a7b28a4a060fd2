#include "symbolize/name_cache.h"

#include "base/numbers.h"
#include "base/scope.h"
#include "tests/unit/check.h"

static const uint64_t address = 0x1234;

// A worker's answer about one address.
struct reply {
	struct name_reply header;
	char strings[12];
	struct pooled_frame frame;
	struct address_reply answer;
};

_Static_assert(offsetof(struct reply, answer) == 56, "it has padding");

static const struct reply good = {
	.header = { .string_count = 3, .frame_count = 1, .origin = 2 },
	.strings = "\0main\0DWARF",
	.frame = { .name = 1, .line = 7 },
	.answer.frames = { 0, 1 },
};

static bool add(struct cached_file *file, struct reply reply, size_t size)
{
	return cached_file_add_reply(file, &address, 1, cursor_over(&reply, size));
}

static void fill(struct name_cache *cache, uint64_t id)
{
	struct cached_file *file = name_cache_use(cache, id);

	assert_true(add(file, good, sizeof(good)));
	name_cache_trim(cache, file);
}

TEST(reply_that_points_outside_itself_stores_nothing)
{
	AUTO(name_cache_free) struct name_cache cache;
	struct reply bad[] = { good, good, good, good, good, good };

	name_cache_init(&cache, MIB);
	struct cached_file *file = name_cache_use(&cache, 1);

	bad[0].header.string_count = UINT32_MAX;
	bad[1].header.frame_count = UINT32_MAX;
	bad[2].header.remedy = 3;
	bad[3].frame.file = 3;
	bad[4].answer.frames.count = 2;
	bad[5].answer.frames.first = UINT32_MAX;
	for (size_t i = 0; i < ARRAY_LEN(bad); i++)
		assert_false(add(file, bad[i], sizeof(good)));
	for (size_t size = 0; size < sizeof(good); size++)
		assert_false(add(file, good, size));
	assert_null(cached_file_find(file, address));

	assert_true(add(file, good, sizeof(good)));
	struct pooled_frame frame =
		file->frames.items[cached_file_find(file, address)->frames.first];

	assert_string_equal(pool_get(&file->strings, frame.name), "main");
	assert_int_equal(frame.line, 7);
}

TEST(least_recently_used_file_goes_first)
{
	AUTO(name_cache_free) struct name_cache cache;

	name_cache_init(&cache, MIB);
	for (uint64_t id = 1; id <= 3; id++)
		fill(&cache, id);
	cache.budget_bytes = cache.bytes;
	name_cache_use(&cache, 1);
	fill(&cache, 4);
	assert_int_equal(cache.bytes, cache.budget_bytes);
	assert_null(hashmap_get(&cache.files, 2));
	assert_true(hashmap_get(&cache.files, 1) && hashmap_get(&cache.files, 3));
}

TEST(file_larger_than_the_budget_evicts_no_other)
{
	AUTO(name_cache_free) struct name_cache cache;

	name_cache_init(&cache, 4 * KIB);
	fill(&cache, 1);
	struct cached_file *large = name_cache_use(&cache, 2);

	VEC_GROW(&large->frames, 1000);
	name_cache_trim(&cache, large);
	assert_null(hashmap_get(&cache.files, 2));
	assert_non_null(hashmap_get(&cache.files, 1));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reply_that_points_outside_itself_stores_nothing),
		cmocka_unit_test(least_recently_used_file_goes_first),
		cmocka_unit_test(file_larger_than_the_budget_evicts_no_other),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
