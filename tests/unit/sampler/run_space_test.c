#include "sampler/run_space.h"

#include "base/hash.h"
#include "tests/unit/check.h"

#define CAPACITY 100
#define KEYS 40

// Who may be reading each unit of the array, as BPF programs would be.
struct readers {
	int owner[CAPACITY]; // a key plus one, or 0
	bool is_linked[CAPACITY];
	bool has_key[KEYS];
	size_t keys;
};

static void unlink_units(struct readers *readers, uint64_t key)
{
	for (int i = 0; i < CAPACITY; i++)
		readers->is_linked[i] &= readers->owner[i] != (int)key + 1;
	readers->keys -= readers->has_key[key];
	readers->has_key[key] = false;
}

static void unlink_key(void *context, uint64_t key)
{
	unlink_units(context, key);
}

static void wait_for_programs(void *context)
{
	struct readers *readers = context;

	for (int i = 0; i < CAPACITY; i++)
		readers->owner[i] *= readers->is_linked[i];
}

TEST(no_unit_is_reused_while_a_program_may_read_it)
{
	struct readers readers = { 0 };
	struct run_space space = { .capacity = CAPACITY,
				   .max_keys = 12,
				   .unlink = unlink_key,
				   .wait_for_programs = wait_for_programs,
				   .context = &readers };
	uint32_t first;

	for (uint64_t turn = 1; turn < 20000; turn++) {
		uint64_t key = hash_u64(turn) % KEYS;
		uint32_t size = 1 + hash_u64(~turn) % (turn % 50 ? 12 : CAPACITY);

		assert_true(run_space_reserve(&space, key, size, &first));
		assert_true(first + size <= CAPACITY);
		unlink_units(&readers, key);
		for (uint32_t i = first; i < first + size; i++) {
			assert_int_equal(readers.owner[i], 0);
			readers.owner[i] = (int)key + 1;
			readers.is_linked[i] = true;
		}
		readers.has_key[key] = true;
		assert_true(++readers.keys <= space.max_keys);
		if (turn % 7 == 0)
			run_space_unlink(&space, key);
	}
	assert_false(run_space_reserve(&space, 0, CAPACITY + 1, &first));
	run_space_free(&space);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_unit_is_reused_while_a_program_may_read_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
