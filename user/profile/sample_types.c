#include "profile/sample_types.h"

#include <math.h>

#include "base/buffer.h"
#include "profile/fractions.h"

#define MAX_MAGNITUDE ((uint64_t)1 << 62)

static const char *type_name(const struct profile *profile, size_t index)
{
	return profile_string(profile, profile->sample_types.items[index].type);
}

static const char *unit_name(const struct profile *profile, size_t index)
{
	return profile_string(profile, profile->sample_types.items[index].unit);
}

static bool find_named(const struct profile *profile, const char *name, size_t *index)
{
	for (*index = 0; *index < profile->sample_types.count; ++*index) {
		if (!strcmp(type_name(profile, *index), name))
			return true;
	}
	return false;
}

static char *list_types(const struct profile *profile)
{
	struct buffer list = { 0 };

	for (size_t i = 0; i < profile->sample_types.count; i++) {
		AUTO_FREE char *entry = mem_printf("%s%s (%s)", i ? ", " : "",
						   type_name(profile, i), unit_name(profile, i));

		buffer_put(&list, entry, strlen(entry));
	}
	buffer_put_string(&list, "");
	return (char *)list.items;
}

int sample_type_choose(const struct profile *profile, const char *name, size_t *index,
		       struct error *err)
{
	if (!profile->sample_types.count)
		return error_say(err, -ENODATA, "the profile has no sample types");
	const char *wanted = name ?: profile_string(profile, profile->default_sample_type);

	if (*wanted && find_named(profile, wanted, index))
		return 0;
	*index = profile->sample_types.count - 1;
	if (!name)
		return 0;
	AUTO_FREE char *types = list_types(profile);

	error_say(err, -ENOENT, "there is no sample type '%s'", name);
	return error_remedy(err, -ENOENT, "--sample-type takes one of: %s.", types);
}

bool sample_type_find(const struct profile *profile, const struct profile *other, size_t wanted,
		      size_t *index)
{
	for (*index = 0; *index < profile->sample_types.count; ++*index) {
		if (!strcmp(type_name(profile, *index), type_name(other, wanted)) &&
		    !strcmp(unit_name(profile, *index), unit_name(other, wanted)))
			return true;
	}
	return false;
}

static void keep_types(struct profile *profile, const size_t *kept, size_t count)
{
	size_t width = profile->sample_types.count;

	profile->values.count = 0;
	for (size_t sample = 0; sample < profile_sample_count(profile); sample++) {
		for (size_t i = 0; i < count; i++)
			profile->values.items[profile->values.count++] =
				profile->values.items[sample * width + kept[i]];
	}
	for (size_t i = 0; i < count; i++)
		profile->sample_types.items[i] = profile->sample_types.items[kept[i]];
	profile->sample_types.count = count;
}

void sample_types_drop_first(struct profile *profile, size_t count)
{
	AUTO_VEC VEC(size_t) kept = { 0 };

	for (size_t i = count; i < profile->sample_types.count; i++)
		VEC_PUSH(&kept, i);
	keep_types(profile, kept.items, kept.count);
}

int sample_types_narrow(struct profile *profile, const struct profile *other, struct error *err)
{
	size_t width = profile->sample_types.count;
	AUTO_VEC VEC(size_t) kept = { 0 };

	for (size_t i = 0, found; i < width; i++) {
		if (sample_type_find(other, profile, i, &found))
			VEC_PUSH(&kept, i);
	}
	if (!kept.count) {
		AUTO_FREE char *ours = list_types(profile);
		AUTO_FREE char *theirs = list_types(other);

		error_say(err, -EDOM, "they measure different things: %s against %s", ours, theirs);
		return error_remedy(err, -EDOM, "Give profiles of one kind.");
	}
	// A sum of thousands of windows comes here for each.
	if (kept.count == width)
		return 0;
	keep_types(profile, kept.items, kept.count);

	size_t preferred;

	if (!find_named(profile, profile_string(profile, profile->default_sample_type), &preferred))
		profile->default_sample_type = 0;
	return 0;
}

int sample_type_magnitude(const struct profile *profile, size_t index, int64_t *out,
			  struct error *err)
{
	uint64_t sum = 0;

	for (uint32_t i = 0; i < profile_sample_count(profile); i++) {
		int64_t value = profile_values(profile, i)[index];

		sum += value < 0 ? -(uint64_t)value : (uint64_t)value;
		if (sum >= MAX_MAGNITUDE) {
			error_say(err, -EOVERFLOW, "the values of '%s' add up to more than 2^62",
				  type_name(profile, index));
			return error_remedy(err, -EOVERFLOW,
					    "Check what wrote the file, or try --sample-type.");
		}
	}
	*out = (int64_t)sum;
	return 0;
}

// The samples of other events may share the counts.
static double count_where(const struct profile *profile, size_t counts, size_t index)
{
	double sum = 0;

	for (uint32_t i = 0; i < profile_sample_count(profile); i++)
		sum += profile_values(profile, i)[index]
			       ? fabs((double)profile_values(profile, i)[counts])
			       : 0;
	return sum;
}

double sample_type_ticks(const struct profile *profile, size_t index)
{
	const char *name = type_name(profile, index);
	bool is_clock = !strcmp(name, "cpu") || !strcmp(name, "wall");
	int64_t sum = 0;
	size_t counts;

	// A timer takes whole samples. Fractions are times or weights.
	if ((is_clock || !strcmp(name, "samples")) && find_named(profile, "samples", &counts) &&
	    fractions_decimals(unit_name(profile, counts)) <= 0)
		return count_where(profile, counts, index);
	if (!is_clock || profile->period <= 0 ||
	    profile->period_type.unit != profile->sample_types.items[index].unit ||
	    sample_type_magnitude(profile, index, &sum, NULL))
		return 0;
	return (double)sum / (double)profile->period;
}
