// Any profile survives OTLP, with its times, and damage is refused.
#include "format/otlp.h"

#include "tests/unit/profile/random_profile.h"

#define SEEDS 300

static struct profile *through_otlp(const struct profile *profile, bool is_for_server)
{
	AUTO_BUFFER struct buffer bytes = { 0 };
	struct profile *copy = NULL;

	assert_int_equal(is_for_server ? otlp_write_for_server(profile, &(struct label_pairs){ 0 },
							       &bytes, NULL)
				       : otlp_write(profile, &bytes, NULL),
			 0);
	assert_true(otlp_is_request(bytes.items, bytes.count));
	assert_int_equal(otlp_read(bytes.items, bytes.count, &copy, NULL), 0);
	return copy;
}

// Each sample's spans add up to its last value, as in a capture.
static struct profile *timed_profile(uint64_t seed)
{
	struct profile *profile = random_profile(seed);
	struct timeline *timeline = &profile->timeline;

	seed = hash_u64(seed);
	*timeline = (struct timeline){ 1700000000000, 1700000005001, .resolution_ms = 4 };
	profile->time_ns = timeline->start_ms * 1000000 + 123456;
	profile->duration_ns = seed % 2 ? 5000000000 : 777;
	for (uint32_t sample = 0; sample < profile_sample_count(profile); sample++) {
		int64_t *values = &profile->values.items[2 * (size_t)sample];

		values[1] = 0;
		for (uint32_t left = 1 + random_below(&seed, 5); left; left--) {
			struct span span = { timeline->start_ms + (int64_t)random_number(&seed, 12),
					     .sample = sample };

			span.length_ms = 1 + (uint32_t)random_number(&seed, 9);
			span.weight = (1ULL << 40) + random_number(&seed, 56);
			values[1] += (int64_t)span.weight;
			timeline_add(timeline, span);
		}
	}
	return profile;
}

// The same for equal spans of equal samples, in any order.
static uint64_t digest_spans(const struct profile *profile, struct pool *descriptions,
			     bool with_lengths)
{
	uint64_t sum = 0;

	VEC_FOREACH(span, &profile->timeline.spans) {
		uint64_t key[] = { describe_sample(profile, span->sample, descriptions),
				   (uint64_t)span->start_ms, with_lengths ? span->length_ms : 0,
				   span->weight };

		sum += hash_bytes(key, sizeof(key));
	}
	return sum;
}

static void assert_same(const struct profile *profile, const struct profile *copy, uint64_t seed)
{
	struct ledger ledger = { 0 };

	ledger_add(&ledger, profile, 1);
	ledger_add(&ledger, copy, -1);
	assert_balanced(&ledger, seed);
	assert_int_equal(copy->time_ns, profile->time_ns);
	assert_int_equal(copy->duration_ns, profile->duration_ns);
	assert_int_equal(copy->period, profile->period);
	assert_int_equal(copy->comments.count, profile->comments.count);
	assert_int_equal(copy->timeline.start_ms, profile->timeline.start_ms);
	assert_int_equal(copy->timeline.end_ms, profile->timeline.end_ms);
	assert_int_equal(copy->timeline.resolution_ms, profile->timeline.resolution_ms);
}

TEST(every_sample_is_kept)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		AUTO_DESTROY(profile) struct profile *profile = random_profile(seed);
		AUTO_DESTROY(profile) struct profile *copy = through_otlp(profile, false);

		assert_same(profile, copy, seed);
	}
}

TEST(every_time_is_kept_and_in_a_file_every_length)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		bool is_file = seed % 2;
		AUTO_DESTROY(profile) struct profile *profile = timed_profile(seed);
		AUTO_DESTROY(profile) struct profile *copy = through_otlp(profile, !is_file);
		AUTO(pool_free) struct pool descriptions = { 0 };

		assert_same(profile, copy, seed);
		assert_int_equal(digest_spans(copy, &descriptions, is_file),
				 digest_spans(profile, &descriptions, is_file));
	}
}

TEST(totals_are_exact_whatever_the_values_and_weights)
{
	static const int64_t totals[] = { 1, -1, 7, -7, INT64_MAX, INT64_MIN };

	for (size_t i = 0; i < ARRAY_LEN(totals); i++) {
		AUTO_DESTROY(profile) struct profile *profile = timed_profile(i + 1);

		VEC_FOREACH(value, &profile->values)
			*value = totals[i];
		VEC_FOREACH(span, &profile->timeline.spans)
			span->weight = MAX_SPAN_WEIGHT - span->weight;
		AUTO_DESTROY(profile) struct profile *copy = through_otlp(profile, false);

		assert_same(profile, copy, i + 1);
	}
}

TEST(a_profile_with_no_samples_keeps_its_types)
{
	AUTO_DESTROY(profile) struct profile *profile = random_profile(1);
	AUTO_FREE bool *none = mem_alloc(profile_sample_count(profile), sizeof(bool));
	AUTO_BUFFER struct buffer bytes = { 0 };

	profile_keep_samples(profile, none);
	AUTO_DESTROY(profile) struct profile *copy = through_otlp(profile, false);

	assert_int_equal(copy->sample_types.count, 2);
	assert_string_equal(profile_string(copy, copy->sample_types.items[1].type), "cpu");
	profile->sample_types.items[0] = profile->sample_types.items[1];
	assert_int_equal(otlp_write(profile, &bytes, NULL), -EINVAL);
}

TEST(a_cut_request_is_refused_and_a_changed_one_is_refused_or_read)
{
	AUTO_DESTROY(profile) struct profile *profile = timed_profile(3);
	AUTO_BUFFER struct buffer bytes = { 0 };
	size_t accepted = 0;

	assert_int_equal(otlp_write(profile, &bytes, NULL), 0);
	for (size_t at = 0; at < bytes.count; at++) {
		AUTO_DESTROY(profile) struct profile *copy = NULL;

		assert_int_equal(otlp_read(bytes.items, at, &copy, NULL), -EBADMSG);
		bytes.items[at] ^= 0x55;
		accepted += !otlp_read(bytes.items, bytes.count, &copy, NULL);
		bytes.items[at] ^= 0x55;
	}
	assert_in_range(accepted, 10, bytes.count - 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_sample_is_kept),
		cmocka_unit_test(every_time_is_kept_and_in_a_file_every_length),
		cmocka_unit_test(totals_are_exact_whatever_the_values_and_weights),
		cmocka_unit_test(a_profile_with_no_samples_keeps_its_types),
		cmocka_unit_test(a_cut_request_is_refused_and_a_changed_one_is_refused_or_read),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
