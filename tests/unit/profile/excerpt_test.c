// Labels that an excerpt adds.
#include "profile/excerpt.h"

#include "profile/labels.h"
#include "tests/unit/check.h"

TEST(an_added_label_replaces_the_samples_own)
{
	AUTO_DESTROY(profile) struct profile *profile = profile_create();
	struct label_pairs added = { &(struct label_pair){ "service", "fixed" }, 1, 1 };
	struct profile_sample sample = { .stack = profile_add_stack(profile, NULL, 0) };
	uint32_t tenant = labels_with(profile, 0, "tenant", "acme");
	size_t count;

	VEC_PUSH(&profile->sample_types, { 0 });
	for (const char *own = "ab"; *own; own++) {
		sample.labels = labels_with(profile, tenant, "service", own);
		profile_add_sample(profile, sample, &(int64_t){ 2 });
	}
	AUTO_DESTROY(profile)
	struct profile *copy =
		excerpt_make(profile, NULL, 0, &(struct excerpt_style){ .added = &added });
	uint32_t labels = profile_sample(copy, 0)->labels;

	assert_int_equal(profile_sample_count(copy), 1);
	assert_int_equal(profile_total(copy, 0), 4);
	profile_labels(copy, labels, &count);
	assert_int_equal(count, 2);
	assert_string_equal(label_text(copy, labels, "service"), "fixed");
	assert_string_equal(label_text(copy, labels, "tenant"), "acme");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_added_label_replaces_the_samples_own),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
