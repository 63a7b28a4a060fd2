#include "export/pyroscope/families.h"

#include "base/numbers.h"
#include "base/text.h"
#include "profile/sample_types.h"

// Several events may count in this type, so it puts no sample into a family.
#define SHARED_TYPE "samples"

struct kind {
	const char *name;
	const char *period_type;
	const char *period_unit;
	const char *types[4]; // how their names begin
	bool is_timed;
	bool has_shared_type;
};

// clang-format off
static const struct kind kinds[] = {
	{ "process_cpu", "cpu", "nanoseconds", { "cpu" }, .is_timed = true, .has_shared_type = true },
	{ "wall", "wall", "nanoseconds", { "wall" }, .is_timed = true, .has_shared_type = true },
	{ "off_cpu", "blocked", "nanoseconds", { "switches", "blocked" }, .is_timed = true },
	{ "memory", "space", "bytes", .types = { "touched_", "alloc_", "inuse_" } },
	{ "syscalls", "calls", "count", .types = { "calls", "syscall" } },
};
// clang-format on

// A type that is of no known kind is a kind by itself.
static struct kind kind_of(const struct profile *window, size_t type)
{
	const char *name = profile_string(window, window->sample_types.items[type].type);
	const char *unit = profile_string(window, window->sample_types.items[type].unit);

	for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
		for (const char *const *start = kinds[i].types; *start; start++) {
			if (text_starts_with(name, *start))
				return kinds[i];
		}
	}
	return (struct kind){ name, name, .period_unit = unit };
}

static struct profile_value_type add_type(struct profile *profile, const char *name,
					  const char *unit)
{
	struct profile_value_type type = { .type = profile_add_string(profile, name) };

	type.unit = profile_add_string(profile, unit);
	return type;
}

static struct profile_value_type copy_type(struct profile *to, const struct profile *from,
					   struct profile_value_type type)
{
	return add_type(to, profile_string(from, type.type), profile_string(from, type.unit));
}

static void add_family(struct family_list *list, const struct profile *window, struct kind kind)
{
	struct family family = { kind.name, .header = profile_create() };
	struct profile *header = family.header;
	AUTO_VEC VEC(size_t) own = { 0 };

	header->period_type = add_type(header, kind.period_type, kind.period_unit);
	header->period = kind.is_timed ? window->period : 1;
	if (kind.has_shared_type)
		VEC_PUSH(&header->sample_types, add_type(header, SHARED_TYPE, "count"));
	for (size_t type = 0; type < window->sample_types.count; type++) {
		if (strcmp(kind_of(window, type).name, kind.name) != 0)
			continue;
		family.weight_type = type;
		VEC_PUSH(&own, type);
		VEC_PUSH(&header->sample_types,
			 copy_type(header, window, window->sample_types.items[type]));
	}
	for (uint32_t sample = 0; sample < profile_sample_count(window); sample++) {
		bool has_value = false;

		VEC_FOREACH(type, &own)
			has_value = has_value || profile_values(window, sample)[*type];
		if (has_value)
			VEC_PUSH(&family.samples, sample);
	}
	VEC_PUSH(list, family);
}

void family_list_make(struct family_list *list, const struct profile *window)
{
	for (size_t type = 0; type < window->sample_types.count; type++) {
		struct kind kind = kind_of(window, type);
		bool is_new = strcmp(kind.name, SHARED_TYPE) != 0;

		VEC_FOREACH(family, list)
			is_new = is_new && strcmp(family->name, kind.name) != 0;
		if (is_new)
			add_family(list, window, kind);
	}
}

void family_list_free(struct family_list *list)
{
	VEC_FOREACH(family, list) {
		profile_destroy(family->header);
		VEC_FREE(&family->samples);
	}
	VEC_FREE(list);
}

void family_narrow(const struct family *family, struct profile *part)
{
	sample_types_narrow(part, family->header, NULL);
	part->period_type = copy_type(part, family->header, family->header->period_type);
	part->period = family->header->period;
}
