#include "profile/stack_set.h"

#include "base/numbers.h"
#include "base/scope.h"
#include "tests/unit/check.h"

#define DEPTH 900

// Each width of a frame comes up, in runs.
static void fill(uint32_t *frames, uint32_t seed)
{
	for (uint32_t i = 0; i < DEPTH; i++)
		frames[i] = (i * 2654435761U + seed) >> (i / 50 % 3 == 0   ? 24
							 : i / 50 % 3 == 1 ? 16
									   : 0);
}

TEST(a_stack_of_each_depth_comes_back_and_has_one_id)
{
	AUTO(stack_set_free) struct stack_set set = { 0 };
	uint32_t frames[DEPTH];

	fill(frames, 1);
	for (size_t depth = 0; depth <= DEPTH; depth++) {
		assert_int_equal(stack_set_has(&set, frames, depth), depth == 0);
		uint32_t id = stack_set_add(&set, frames, depth);
		AUTO_FREE uint32_t *copy = stack_set_frames(&set, id);

		assert_true(id < stack_set_id_limit(&set) && stack_set_has(&set, frames, depth));
		assert_int_equal(stack_set_add(&set, frames, depth), id);
		assert_int_equal(stack_set_depth(&set, id), depth);
		assert_memory_equal(copy, frames, depth * sizeof(*copy));
		for (size_t level = 0; level < depth; level++)
			assert_int_equal(stack_set_frame(&set, id, level), frames[level]);
	}
}

TEST(two_stacks_share_the_frames_above_their_first_difference)
{
	AUTO(stack_set_free) struct stack_set set = { 0 };
	uint32_t frames[DEPTH];

	fill(frames, 2);
	uint32_t whole = stack_set_add(&set, frames, DEPTH);

	for (size_t level = 0; level < DEPTH; level++) {
		uint32_t start = stack_set_add(&set, frames, level);

		frames[level] ^= 1;
		uint32_t other = stack_set_add(&set, frames, MIN(2 * level + 1, DEPTH));

		frames[level] ^= 1;
		assert_int_equal(stack_set_shared_depth(&set, whole, other), level);
		assert_int_equal(stack_set_shared_depth(&set, other, whole), level);
		assert_int_equal(stack_set_shared_depth(&set, start, whole), level);
	}
	assert_int_equal(stack_set_shared_depth(&set, whole, whole), DEPTH);
}

TEST(stacks_that_differ_at_the_leaf_keep_their_root_once)
{
	AUTO(stack_set_free) struct stack_set set = { 0 };
	uint32_t frames[DEPTH];

	fill(frames, 3);
	for (uint32_t leaf = 0; leaf < 1000; leaf++) {
		frames[DEPTH - 1] = leaf;
		stack_set_add(&set, frames, DEPTH);
	}
	assert_in_range(stack_set_memory(&set), 1000, 1000 * sizeof(frames) / 5);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stack_of_each_depth_comes_back_and_has_one_id),
		cmocka_unit_test(two_stacks_share_the_frames_above_their_first_difference),
		cmocka_unit_test(stacks_that_differ_at_the_leaf_keep_their_root_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
