// A reply of the names worker to a question about two addresses.
#include "base/numbers.h"
#include "symbolize/name_cache.h"
#include "tests/fuzz/fuzz.h"

static void touch_answer(const struct cached_file *file, const struct address_reply *answer)
{
	for (uint32_t i = 0; i < answer->frames.count; i++) {
		REQUIRE(answer->frames.first + i < file->frames.count);
		struct pooled_frame frame = file->frames.items[answer->frames.first + i];

		REQUIRE(MAX(MAX(frame.name, frame.system_name), frame.file) <
			pool_count(&file->strings));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(name_cache_free) struct name_cache cache;

	name_cache_init(&cache, MIB);
	// The second time, there is an earlier reply to add to.
	for (uint64_t first = 0; first < 4; first += 2) {
		const uint64_t addresses[] = { first, first + 1 };
		struct cached_file *file = name_cache_use(&cache, 1);
		bool is_valid = cached_file_add_reply(file, addresses, ARRAY_LEN(addresses),
						      cursor_over(data, size));

		for (size_t i = 0; i < ARRAY_LEN(addresses); i++) {
			const struct address_reply *answer = cached_file_find(file, addresses[i]);

			REQUIRE(is_valid == (answer != NULL));
			if (answer)
				touch_answer(file, answer);
		}
		REQUIRE(MAX(MAX(file->build_id, file->origin), file->remedy) <
			pool_count(&file->strings));
		name_cache_trim(&cache, file);
	}
	return 0;
}
