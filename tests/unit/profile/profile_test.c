#include "profile/profile.h"

#include "profile/sample_types.h"
#include "tests/unit/check.h"

#define NEW_PROFILE(name) AUTO_DESTROY(profile) struct profile *name = profile_create()

TEST(strings_are_stored_once_and_made_valid)
{
	NEW_PROFILE(profile);

	assert_int_equal(profile_add_string(profile, ""), 0);
	assert_int_equal(profile_add_string(profile, "a"), 1);
	assert_int_equal(profile_add_string(profile, "a\xff"), 2);
	assert_int_equal(profile_add_string(profile, "a\xef\xbf\xbd"), 2);
	assert_int_equal(profile_add_string(profile, "a"), 1);
	assert_string_equal(profile_string(profile, 2), "a\xef\xbf\xbd");
}

TEST(functions_are_equal_only_in_every_field)
{
	static const struct profile_function functions[] = {
		{ 1, 1, 1, 1 }, { 2, 1, 1, 1 }, { 1, 2, 1, 1 }, { 1, 1, 2, 1 }, { 1, 1, 1, 2 },
	};
	NEW_PROFILE(profile);

	for (uint32_t i = 0; i < 10; i++)
		assert_int_equal(profile_add_function(profile, &functions[i % 5]), i % 5);
}

TEST(lines_can_be_set_and_cleared)
{
	NEW_PROFILE(profile);
	uint32_t location = profile_add_location(profile, NO_MAPPING, 0x10);
	size_t count;

	profile_lines(profile, location, &count);
	assert_int_equal(count, 0);
	profile_set_lines(profile, location, (struct profile_line[]){ { 0, 5 }, { 1, 9 } }, 2);
	assert_int_equal(profile_lines(profile, location, &count)[1].line, 9);
	assert_int_equal(count, 2);
	profile_set_lines(profile, location, NULL, 0);
	profile_lines(profile, location, &count);
	assert_int_equal(count, 0);
}

TEST(a_marker_is_a_name_with_no_mapping)
{
	NEW_PROFILE(profile);
	uint32_t location = profile_add_marker(profile, FRAME_LOST);
	size_t count;
	uint32_t function = profile_lines(profile, location, &count)->function;

	assert_int_equal(count, 1);
	assert_string_equal(profile_string(profile, profile_function(profile, function)->name),
			    "[lost]");
	assert_int_equal(profile->locations.items[location].mapping, NO_MAPPING);
}

TEST(the_order_of_labels_does_not_matter)
{
	struct profile_label text = { .key = 1, .text = 2 };
	struct profile_label number = { .key = 3, .number = -4, .is_number = true };
	NEW_PROFILE(profile);
	uint32_t both = profile_add_labels(profile, (struct profile_label[]){ text, number }, 2);

	assert_int_equal(profile_add_labels(profile, (struct profile_label[]){ number, text }, 2),
			 both);
	assert_int_not_equal(profile_add_labels(profile, &text, 1), both);
	assert_int_equal(profile_add_labels(profile, NULL, 0), 0);
}

TEST(equal_samples_add_up)
{
	NEW_PROFILE(profile);
	uint32_t stack = profile_add_stack(profile, (uint32_t[]){ 0, 1 }, 2);
	uint32_t reversed = profile_add_stack(profile, (uint32_t[]){ 1, 0 }, 2);
	uint32_t labels = profile_add_labels(profile, &(struct profile_label){ .key = 1 }, 1);

	VEC_PUSH(&profile->sample_types, { 0 });
	VEC_PUSH(&profile->sample_types, { 0 });
	profile_add_sample(profile, (struct profile_sample){ stack, 0 }, (int64_t[]){ 1, 10 });
	profile_add_sample(profile, (struct profile_sample){ reversed, 0 }, (int64_t[]){ 2, 20 });
	profile_add_sample(profile, (struct profile_sample){ stack, labels }, (int64_t[]){ 4, 40 });
	profile_add_sample(profile, (struct profile_sample){ reversed, 0 }, (int64_t[]){ 8, 80 });
	assert_int_equal(profile_sample_count(profile), 3);
	assert_memory_equal(profile_values(profile, 1), ((int64_t[]){ 10, 100 }), 16);
	assert_int_equal(profile_total(profile, 0), 15);
	assert_int_equal(profile_total(profile, 1), 150);
}

TEST(locations_follow_the_main_mapping_to_the_front)
{
	NEW_PROFILE(profile);

	for (uint64_t start = 0x1000; start <= 0x3000; start += 0x1000) {
		struct profile_mapping mapping = { .start = start };

		profile_add_location(profile, profile_add_mapping(profile, &mapping), start);
	}
	uint32_t marker = profile_add_marker(profile, FRAME_TRUNCATED);

	profile_set_main_mapping(profile, 2);
	assert_int_equal(profile->mappings.items[0].start, 0x3000);
	for (uint32_t i = 0; i < 3; i++) {
		const struct profile_location *location = &profile->locations.items[i];

		assert_int_equal(profile->mappings.items[location->mapping].start,
				 location->address);
	}
	assert_int_equal(profile->locations.items[marker].mapping, NO_MAPPING);
}

TEST(without_a_default_the_last_type_is_chosen_and_not_one_without_a_name)
{
	AUTO_DESTROY(profile) struct profile *profile = profile_create();
	size_t chosen;

	VEC_PUSH(&profile->sample_types, { 0 });
	VEC_PUSH(&profile->sample_types, { profile_add_string(profile, "cpu"), 0 });
	assert_int_equal(sample_type_choose(profile, NULL, &chosen, NULL), 0);
	assert_int_equal(chosen, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			without_a_default_the_last_type_is_chosen_and_not_one_without_a_name),
		cmocka_unit_test(strings_are_stored_once_and_made_valid),
		cmocka_unit_test(functions_are_equal_only_in_every_field),
		cmocka_unit_test(lines_can_be_set_and_cleared),
		cmocka_unit_test(a_marker_is_a_name_with_no_mapping),
		cmocka_unit_test(the_order_of_labels_does_not_matter),
		cmocka_unit_test(equal_samples_add_up),
		cmocka_unit_test(locations_follow_the_main_mapping_to_the_front),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
