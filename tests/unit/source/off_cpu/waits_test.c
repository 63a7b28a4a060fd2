#include "source/off_cpu/waits.h"

#include "base/scope.h"
#include "tests/unit/check.h"

static struct sample counted; // the last, with the count and weight of all
static __u64 counted_leaf;
static const char *counted_state;

static void count(void *context, const struct sample *sample)
{
	struct sample before = counted;

	(void)context;
	counted = *sample;
	counted.count += before.count;
	counted.weight += before.weight;
	counted_state = sample->labels[0].value;
	counted_leaf = sample->user.count ? sample->user.items[0] : 0;
}

static const struct source_host host = { .count = count };

static void add_wait(struct waits *waits, __u64 wait_id, __u64 since_ns)
{
	waits_add(waits, &(struct wait_record){ .until_ns = since_ns + 10,
						.wait_id = wait_id,
						.since_ns = since_ns,
						.count = 1,
						.total_ns = 10,
						.state = WAIT_PREEMPTED });
}

static void add_stack(struct waits *waits, __u64 wait_id, __u64 leaf)
{
	waits_add_stack(waits, &(struct sample){ .join_id = wait_id, .user = { &leaf, 1 } });
}

TEST(waits_get_their_stack_whichever_comes_first)
{
	AUTO(waits_free) struct waits waits = { .host = &host };

	counted = (struct sample){ 0 };
	add_wait(&waits, 1, 100);
	add_wait(&waits, 1, 200);
	add_stack(&waits, 3, 0x333);
	assert_int_equal(counted.count, 0);
	add_stack(&waits, 1, 0x111);
	assert_true(counted.count == 2 && counted.weight == 20 && counted_leaf == 0x111);
	assert_true(counted.first_ns == 100 && counted.last_ns == 210);
	assert_string_equal(counted_state, "preempted");
	add_wait(&waits, 3, 300);
	assert_true(counted.count == 3 && counted_leaf == 0x333);
	assert_int_equal(waits.joins.count, 0);
}

TEST(of_two_stacks_the_first_that_had_room_is_used_and_nothing_is_left)
{
	AUTO(waits_free) struct waits waits = { .host = &host };

	waits_expect_stacks(&waits, 1, 1);
	add_stack(&waits, 1, 100);
	add_wait(&waits, 1, 10);
	add_stack(&waits, 1, 200);
	assert_int_equal(counted_leaf, 100);

	waits_expect_stacks(&waits, 3, 1);
	waits_add_stack(&waits, &(struct sample){ .join_id = 3, .end = END_COPY_BUDGET });
	add_wait(&waits, 3, 20);
	add_stack(&waits, 3, 300);
	assert_int_equal(counted_leaf, 300);
	assert_int_equal(waits.joins.count, 0);
}

TEST(a_wait_counts_once_even_if_it_comes_twice_or_its_stack_never_does)
{
	AUTO(waits_free) struct waits waits = { .host = &host, .expects_repeats = true };

	counted = (struct sample){ 0 };
	add_wait(&waits, 1, 100);
	add_wait(&waits, 1, 100);
	waits_flush(&waits, true);
	assert_int_equal(counted.weight, 10);
	assert_int_equal(counted.end, END_MOVED_ON);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(waits_get_their_stack_whichever_comes_first),
		cmocka_unit_test(a_wait_counts_once_even_if_it_comes_twice_or_its_stack_never_does),
		cmocka_unit_test(of_two_stacks_the_first_that_had_room_is_used_and_nothing_is_left),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
