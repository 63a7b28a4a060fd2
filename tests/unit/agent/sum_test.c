#include "agent/sum.h"

#include "format/folded.h"
#include "format/print.h"
#include "tests/unit/check.h"
#include "tests/unit/format/example.h"

static char *fold(const struct sum *sum)
{
	struct buffer out = { 0 };

	folded_write(&(struct presentation){ .sides[0].profile = sum->merger.sum }, &out, NULL);
	return print_finish(&out);
}

static struct profile *slice(void)
{
	struct profile *profile = cpu_profile();

	ADD_STACK(profile, "web", 1, "parse", "main");
	ADD_STACK(profile, "db", 10, "query", "main");
	return profile;
}

TEST(detail_goes_in_two_steps_and_the_total_stays)
{
	AUTO_DESTROY(profile) struct profile *profile = slice();
	struct sum_budget budget = { .max_bytes = SIZE_MAX };
	struct sum sum = { .budget = &budget };

	sum_add(&sum, profile, NULL);
	budget.max_bytes = budget.used_bytes - 1;
	sum_add(&sum, profile, NULL);
	budget.max_bytes = 1;
	sum_add(&sum, profile, NULL);
	assert_new_string(fold(&sum), "[lost] 11\ndb;[truncated];query 10\ndb;main;query 10\n"
				      "web;[truncated];parse 1\nweb;main;parse 1\n");
	assert_int_equal(budget.shed_samples, 22);

	size_t full_bytes = budget.used_bytes;

	for (int i = 0; i < 1000; i++)
		sum_add(&sum, profile, NULL);
	assert_int_equal(budget.used_bytes, full_bytes);
	sum_free(&sum);
	assert_int_equal(budget.used_bytes, 0);
}

TEST(bytes_that_are_shed_do_not_count_as_samples)
{
	AUTO_DESTROY(profile) struct profile *profile = slice();
	struct sum_budget budget = { .max_bytes = 1 };
	struct sum sum = { .budget = &budget };

	profile->sample_types.items[0].type = profile_add_string(profile, "touched_space");
	sum_add(&sum, profile, NULL);
	sum_add(&sum, profile, NULL);
	assert_int_equal(budget.shed_samples, 2);
	sum_free(&sum);
}

TEST(samples_that_are_filtered_out_take_no_memory)
{
	AUTO_DESTROY(profile) struct profile *profile = slice();
	struct sum_budget budget = { .max_bytes = SIZE_MAX };
	AUTO(sum_free) struct sum sum = { .budget = &budget };
	uint32_t id;

	filter_add_label(&sum.filter, "comm=web", NULL);
	sum_add(&sum, profile, NULL);
	assert_new_string(fold(&sum), "web;main;parse 1\n");
	assert_false(pool_find(&sum.merger.sum->strings, "query", 5, &id));
	assert_int_equal(profile_total(profile, 0), 11);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(detail_goes_in_two_steps_and_the_total_stays),
		cmocka_unit_test(bytes_that_are_shed_do_not_count_as_samples),
		cmocka_unit_test(samples_that_are_filtered_out_take_no_memory),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
