#include "source/blocks.h"

#include "base/numbers.h"
#include "tests/unit/check.h"

#define PAGE 4096ULL

static struct sample_value counted[2]; // freed, and in use

static struct held_sample hold(void *context __attribute__((unused)), const struct sample *sample)
{
	return (struct held_sample){ .source = sample->source };
}

static void count(void *context __attribute__((unused)),
		  const struct held_sample *held __attribute__((unused)), bool is_in_use,
		  struct sample_value value)
{
	counted[is_in_use].count += value.count;
	counted[is_in_use].weight += value.weight;
}

static const struct source_host host = { .max_held_bytes = MIB, .hold = hold, .count_held = count };

static void arrive(struct blocks *blocks, uint64_t id, uint64_t page, uint64_t pages)
{
	static struct sample_record record;

	record.of_source[BLOCK_START] = page * PAGE;
	record.of_source[BLOCK_BYTES] = pages * PAGE;
	blocks_add(blocks,
		   &(struct sample){ .join_id = id, .weight = pages * PAGE, .record = &record }, 0);
}

static void resolve(struct blocks *blocks, uint64_t id)
{
	blocks_add_stack(blocks, &(struct sample){ .join_id = id });
}

static void change(struct blocks *blocks, enum block_change what, uint64_t page, uint64_t pages,
		   uint64_t to_page)
{
	blocks_change(blocks, &(struct block_record){ .change = what,
						      .start = page * PAGE,
						      .bytes = pages * PAGE,
						      .note = to_page * PAGE });
}

TEST(a_block_is_freed_in_parts_and_moved_even_before_its_stack_has_come)
{
	AUTO(blocks_free) struct blocks blocks = { .host = &host };

	memset(counted, 0, sizeof(counted));
	arrive(&blocks, 1, 100, 16);
	change(&blocks, BLOCKS_FREED, 104, 2, 0);
	change(&blocks, BLOCKS_MOVED, 110, 100, 500);
	change(&blocks, BLOCKS_FREED, 110, 100, 0);
	change(&blocks, BLOCKS_FREED, 505, UINT64_MAX / PAGE, 0);
	// A page that is touched again has been given back unseen.
	arrive(&blocks, 2, 100, 1);
	resolve(&blocks, 2);
	blocks_flush(&blocks);
	assert_int_equal(counted[true].weight, PAGE);
	resolve(&blocks, 1);
	assert_int_equal(counted[false].weight, 4 * PAGE);
	assert_int_equal(counted[true].weight, 13 * PAGE);
	assert_int_equal(counted[false].count + counted[true].count, 2);
}

TEST(too_many_blocks_are_thinned_and_their_total_stays)
{
	AUTO(blocks_free) struct blocks blocks = { .host = &host };

	memset(counted, 0, sizeof(counted));
	for (uint64_t i = 1; i <= 100000; i++) {
		arrive(&blocks, i, i, 1);
		resolve(&blocks, i);
		assert_in_range(blocks.piece_count, 1, 5000);
	}
	blocks_flush(&blocks);
	// Over 2,000 are left, whose total has a standard error of 2%.
	assert_in_range(counted[true].weight / PAGE, 90000, 110000);
	assert_int_equal(counted[false].count + counted[true].count, 100000);
	assert_int_equal(counted[false].weight, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			a_block_is_freed_in_parts_and_moved_even_before_its_stack_has_come),
		cmocka_unit_test(too_many_blocks_are_thinned_and_their_total_stays),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
