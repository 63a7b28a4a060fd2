#include "profile/profile.h"

#include "base/numbers.h"
#include "base/text.h"

struct profile *profile_create(void)
{
	struct profile *profile = NEW(struct profile);

	// Index 0 of each is the empty one.
	pool_add(&profile->strings, "", 0);
	pool_add(&profile->line_lists, "", 0);
	pool_add(&profile->label_sets, "", 0);
	return profile;
}

void profile_destroy(struct profile *profile)
{
	if (!profile)
		return;
	VEC_FREE(&profile->sample_types);
	VEC_FREE(&profile->comments);
	VEC_FREE(&profile->timeline.spans);
	VEC_FREE(&profile->mappings);
	VEC_FREE(&profile->locations);
	VEC_FREE(&profile->values);
	pool_free(&profile->strings);
	pool_free(&profile->functions);
	pool_free(&profile->line_lists);
	stack_set_free(&profile->stacks);
	pool_free(&profile->label_sets);
	pool_free(&profile->samples);
	free(profile);
}

uint32_t profile_add_string(struct profile *profile, const char *text)
{
	if (text_is_utf8(text))
		return pool_add_string(&profile->strings, text);
	AUTO_FREE char *valid = text_to_utf8(text);

	return pool_add_string(&profile->strings, valid);
}

uint32_t profile_add_function(struct profile *profile, const struct profile_function *function)
{
	return pool_add(&profile->functions, function, sizeof(*function));
}

uint32_t profile_add_mapping(struct profile *profile, const struct profile_mapping *mapping)
{
	VEC_PUSH(&profile->mappings, *mapping);
	return (uint32_t)profile->mappings.count - 1;
}

uint32_t profile_add_location(struct profile *profile, uint32_t mapping, uint64_t address)
{
	VEC_PUSH(&profile->locations, { .address = address, .mapping = mapping });
	return (uint32_t)profile->locations.count - 1;
}

void profile_set_lines(struct profile *profile, uint32_t location, const struct profile_line *lines,
		       size_t count)
{
	profile->locations.items[location].lines =
		count ? pool_add(&profile->line_lists, lines, count * sizeof(*lines)) : 0;
}

uint32_t profile_add_marker(struct profile *profile, const char *name)
{
	uint32_t text = profile_add_string(profile, name);
	struct profile_function function = { .name = text, .system_name = text };
	struct profile_line line = { .function = profile_add_function(profile, &function) };
	uint32_t location = profile_add_location(profile, NO_MAPPING, 0);

	profile_set_lines(profile, location, &line, 1);
	return location;
}

static uint32_t *reversed(const uint32_t *locations, size_t count)
{
	uint32_t *copy = mem_resize(NULL, count, sizeof(*copy));

	for (size_t i = 0; i < count; i++)
		copy[i] = locations[count - 1 - i];
	return copy;
}

uint32_t profile_add_stack(struct profile *profile, const uint32_t *locations, size_t count)
{
	AUTO_FREE uint32_t *from_root = reversed(locations, count);

	return stack_set_add(&profile->stacks, from_root, count);
}

bool profile_has_stack(const struct profile *profile, const uint32_t *locations, size_t count)
{
	AUTO_FREE uint32_t *from_root = reversed(locations, count);

	return stack_set_has(&profile->stacks, from_root, count);
}

uint32_t *profile_stack(const struct profile *profile, uint32_t stack, size_t *count)
{
	AUTO_FREE uint32_t *from_root = stack_set_frames(&profile->stacks, stack);

	*count = stack_set_depth(&profile->stacks, stack);
	return reversed(from_root, *count);
}

static int compare_labels(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct profile_label));
}

uint32_t profile_add_labels(struct profile *profile, struct profile_label *labels, size_t count)
{
	if (!count)
		return 0;
	qsort(labels, count, sizeof(*labels), compare_labels);
	return pool_add(&profile->label_sets, labels, count * sizeof(*labels));
}

// Values from a file can be anything, so sums wrap instead of overflowing.
static int64_t wrapping_add(int64_t a, int64_t b)
{
	return (int64_t)((uint64_t)a + (uint64_t)b);
}

uint32_t profile_add_sample(struct profile *profile, struct profile_sample sample,
			    const int64_t *values)
{
	size_t width = profile->sample_types.count;
	uint32_t known = profile_sample_count(profile);
	uint32_t index = pool_add(&profile->samples, &sample, sizeof(sample));

	if (index == known) {
		VEC_APPEND(&profile->values, values, width);
		return index;
	}
	for (size_t i = 0; i < width; i++) {
		int64_t *sum = &profile->values.items[index * width + i];

		*sum = wrapping_add(*sum, values[i]);
	}
	return index;
}

void profile_change_samples(struct profile *profile,
			    bool (*change)(void *context, uint32_t index,
					   struct profile_sample *sample),
			    void *context)
{
	AUTO(pool_free) struct pool samples = profile->samples;
	AUTO_FREE int64_t *values = profile->values.items;
	AUTO_FREE uint32_t *indexes = mem_alloc(pool_count(&samples), sizeof(*indexes));

	profile->samples = (struct pool){ 0 };
	memset(&profile->values, 0, sizeof(profile->values));
	for (uint32_t i = 0; i < pool_count(&samples); i++) {
		struct profile_sample sample =
			*(const struct profile_sample *)pool_get(&samples, i);

		indexes[i] = change(context, i, &sample)
				     ? profile_add_sample(profile, sample,
							  values + i * profile->sample_types.count)
				     : SAMPLE_DROPPED;
	}
	timeline_renumber(&profile->timeline, indexes);
}

static bool is_flagged(void *keep, uint32_t index,
		       struct profile_sample *sample __attribute__((unused)))
{
	return ((const bool *)keep)[index];
}

void profile_keep_samples(struct profile *profile, const bool *keep)
{
	profile_change_samples(profile, is_flagged, (void *)keep);
}

size_t profile_memory(const struct profile *profile)
{
	return pool_memory(&profile->strings) + pool_memory(&profile->functions) +
	       pool_memory(&profile->line_lists) + stack_set_memory(&profile->stacks) +
	       pool_memory(&profile->label_sets) + pool_memory(&profile->samples) +
	       profile->mappings.capacity * sizeof(struct profile_mapping) +
	       profile->locations.capacity * sizeof(struct profile_location) +
	       profile->values.capacity * sizeof(int64_t);
}

void profile_set_main_mapping(struct profile *profile, uint32_t mapping)
{
	struct profile_mapping first = profile->mappings.items[0];

	profile->mappings.items[0] = profile->mappings.items[mapping];
	profile->mappings.items[mapping] = first;
	VEC_FOREACH(location, &profile->locations) {
		if (location->mapping == mapping)
			location->mapping = 0;
		else if (location->mapping == 0)
			location->mapping = mapping;
	}
}

int64_t profile_total(const struct profile *profile, size_t value_index)
{
	int64_t total = 0;

	for (uint32_t i = 0; i < profile_sample_count(profile); i++)
		total = wrapping_add(total, profile_values(profile, i)[value_index]);
	return total;
}
