// Totals stay true when a timeline gets coarser, is cut or is thinned.
#include "profile/time_cut.h"
#include "tests/unit/check.h"

#define START_MS 1000003
#define TICKS 100000
#define PERIOD 10

// Two samples take turns, with a tick in each millisecond.
static struct profile *ticking(void)
{
	struct profile *profile = profile_create();
	const char *const names[] = { "even", "odd" };

	VEC_PUSH(&profile->sample_types, { profile_add_string(profile, "cpu"), 0 });
	profile->duration_ns = TICKS * 1000000LL;
	profile->timeline = (struct timeline){ START_MS, START_MS + TICKS, .resolution_ms = 1 };
	for (int64_t tick = 0; tick < TICKS; tick++) {
		uint32_t leaf =
			tick < 2 ? profile_add_marker(profile, names[tick]) : (uint32_t)tick % 2;
		struct profile_sample sample = { profile_add_stack(profile, &leaf, 1),
						 profile_add_labels(profile, NULL, 0) };

		timeline_add(
			&profile->timeline,
			(struct span){ START_MS + tick, 1,
				       profile_add_sample(profile, sample, &(int64_t){ PERIOD }),
				       PERIOD });
	}
	return profile;
}

TEST(past_its_budget_a_timeline_gets_coarser_and_keeps_its_weight)
{
	AUTO_DESTROY(profile) struct profile *profile = ticking();
	struct timeline *timeline = &profile->timeline;
	uint64_t weight = 0;

	timeline_fit(timeline, 2000, 2);
	assert_in_range(timeline->spans.count, 2, 2000);
	assert_int_equal(timeline->resolution_ms, 256);
	VEC_FOREACH(span, &timeline->spans) {
		assert_in_range(span->start_ms, START_MS, START_MS + TICKS - span->length_ms);
		weight += span->weight;
	}
	assert_int_equal(weight, TICKS * PERIOD);
	// A cell that the range cuts counts by its part, which is rounded down for each sample.
	profile_cut(profile, START_MS + 1000, START_MS + 3000);
	assert_in_range(profile_total(profile, 0), 2000 * PERIOD - 4, 2000 * PERIOD);
}

TEST(a_cut_keeps_only_the_samples_of_its_range)
{
	AUTO_DESTROY(profile) struct profile *profile = ticking();

	profile_cut(profile, START_MS + 7, START_MS + 8);
	assert_int_equal(profile_sample_count(profile), 1);
	assert_int_equal(profile_total(profile, 0), PERIOD);
	assert_int_equal(profile->duration_ns, 1000000);
}

TEST(thinning_keeps_the_total_within_noise)
{
	AUTO_DESTROY(profile) struct profile *profile = ticking();

	profile_thin(profile, 10ULL * PERIOD);
	// Five standard deviations of the 10,000 that are expected.
	assert_in_range(profile->timeline.spans.count, 9500, 10500);
	assert_int_equal(profile_total(profile, 0), profile->timeline.spans.count * 10 * PERIOD);
}

TEST(a_stretched_sample_is_thinned_by_all_its_weight)
{
	AUTO_DESTROY(profile) struct profile *profile = ticking();

	profile_stretch(profile, START_MS, START_MS + 2 * TICKS, 2);
	profile_thin(profile, 1000ULL * PERIOD);
	assert_int_equal(profile_total(profile, 0), 2 * TICKS * PERIOD);
}

TEST(weights_do_not_wrap)
{
	struct timeline timeline = { 0, 1, .resolution_ms = 1 };

	for (int i = 0; i < 4; i++)
		timeline_add(&timeline, (struct span){ 0, 1, 0, MAX_SPAN_WEIGHT });
	timeline_merge_equal(&timeline);
	assert_int_equal(timeline.spans.items[0].weight, MAX_SPAN_WEIGHT);
	VEC_FREE(&timeline.spans);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(past_its_budget_a_timeline_gets_coarser_and_keeps_its_weight),
		cmocka_unit_test(a_cut_keeps_only_the_samples_of_its_range),
		cmocka_unit_test(thinning_keeps_the_total_within_noise),
		cmocka_unit_test(a_stretched_sample_is_thinned_by_all_its_weight),
		cmocka_unit_test(weights_do_not_wrap),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
