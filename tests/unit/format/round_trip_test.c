// Any profile survives writing and reading.
#include "format/folded.h"
#include "format/pprof.h"
#include "tests/unit/profile/random_profile.h"

#define SEEDS 300

static struct profile *through_pprof(const struct profile *profile)
{
	AUTO_BUFFER struct buffer bytes = { 0 };
	struct profile *copy = NULL;

	assert_int_equal(pprof_write(profile, &bytes, NULL), 0);
	assert_int_equal(pprof_read(bytes.items, bytes.count, &copy, NULL), 0);
	return copy;
}

TEST(pprof_keeps_every_sample)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		AUTO_DESTROY(profile) struct profile *profile = random_profile(seed);
		AUTO_DESTROY(profile) struct profile *copy = through_pprof(profile);
		struct ledger ledger = { 0 };

		ledger_add(&ledger, profile, 1);
		ledger_add(&ledger, copy, -1);
		assert_balanced(&ledger, seed);
	}
}

static char *describe_header(const struct profile *profile)
{
	struct buffer out = { 0 };

	print_format(&out, "%" PRId64 " %s at %" PRId64 " for %" PRId64, profile->period,
		     profile_string(profile, profile->period_type.unit), profile->time_ns,
		     profile->duration_ns);
	VEC_FOREACH(type, &profile->sample_types)
		print_format(&out, "|%s/%s", profile_string(profile, type->type),
			     profile_string(profile, type->unit));
	VEC_FOREACH(comment, &profile->comments)
		print_format(&out, "|%s", profile_string(profile, *comment));
	if (profile->mappings.count) {
		const struct profile_mapping *first = profile->mappings.items;

		print_format(&out, "|%s %d%d%d%d", profile_string(profile, first->path),
			     first->has_functions, first->has_filenames, first->has_line_numbers,
			     first->has_inline_frames);
	}
	return print_finish(&out);
}

TEST(pprof_keeps_the_header_and_the_main_binary)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		AUTO_DESTROY(profile) struct profile *profile = random_profile(seed);
		AUTO_DESTROY(profile) struct profile *copy = through_pprof(profile);
		AUTO_FREE char *expected = describe_header(profile);

		assert_new_string(describe_header(copy), expected);
	}
}

TEST(folded_stacks_keep_the_total)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		AUTO_DESTROY(profile) struct profile *profile = random_profile(seed);
		AUTO_DESTROY(profile) struct profile *copy = NULL;
		struct presentation shown = { .sides[SIDE_AFTER].profile = profile };
		AUTO_BUFFER struct buffer text = { 0 };

		assert_int_equal(folded_write(&shown, &text, NULL), 0);
		if (folded_read(text.items, text.count, &copy, NULL) ||
		    profile_total(copy, 0) != profile_total(profile, 0))
			fail_msg("seed %" PRIu64 ": misread:\n%.*s", seed, (int)text.count,
				 text.items);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(pprof_keeps_every_sample),
		cmocka_unit_test(pprof_keeps_the_header_and_the_main_binary),
		cmocka_unit_test(folded_stacks_keep_the_total),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
