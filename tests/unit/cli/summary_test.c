#include "cli/summary.h"

#include "base/clock.h"
#include "tests/unit/files.h"

static void add_waits(struct capture_result *result, const char *name, int64_t count, int64_t ns)
{
	struct profile *profile = result->profile;
	uint32_t text = profile_add_string(profile, name);
	struct profile_label label = { profile_add_string(profile, "container_id"), .text = text };
	uint32_t location = profile_add_marker(profile, name);
	struct profile_sample sample = { profile_add_stack(profile, &location, 1),
					 profile_add_labels(profile, &label, 1) };

	profile_add_sample(profile, sample, (int64_t[]){ count, ns });
	VEC_PUSH(&result->modules,
		 { text, .origin = profile_add_string(profile, "stripped"),
		   .unnamed_samples = (uint64_t)count, .unnamed_ns = (uint64_t)ns });
	result->totals.samples += (uint64_t)count;
	result->times.samples += (uint64_t)ns;
}

TEST(off_the_cpu_one_long_wait_outweighs_many_short_ones)
{
	AUTO_DESTROY(capture_result) struct capture_result *result = NEW(struct capture_result);
	AUTO(event_list_free) struct event_list events = { 0 };

	assert_int_equal(event_list_add(&events, "off-cpu", NULL), 0);
	result->profile = profile_create();
	VEC_PUSH(&result->profile->sample_types, { 0 });
	VEC_PUSH(&result->profile->sample_types,
		 { .unit = profile_add_string(result->profile, "nanoseconds") });
	add_waits(result, "restless", 999, NS_PER_MS);
	add_waits(result, "sleeper", 1, 999 * NS_PER_MS);

	int saved = divert(STDERR_FILENO, "log");

	summary_print(result, &(struct self_check){ 0 },
		      &(struct capture_costs){
			      .events = &events,
			      .runtimes = (struct runtime_tally[RUNTIME_COUNT]){ { 0 } } },
		      NULL);
	restore(STDERR_FILENO, saved);
	AUTO_FREE char *text = file_text("log");

	assert_string_equal(strstr(text, "  share ") ?: text,
			    "  share   off CPU  container\n"
			    "  99.9%    1.00 s  sleeper\n"
			    "   0.1%    0.00 s  restless\n"
			    "\n"
			    "sleeper has unnamed frames in 100% of the time: stripped.\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		folder_test(off_the_cpu_one_long_wait_outweighs_many_short_ones),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
