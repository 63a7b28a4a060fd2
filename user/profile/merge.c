#include "profile/merge.h"

#include "base/numbers.h"
#include "profile/sample_types.h"

// Each array turns an index of `from` into one of `to`.
struct copier {
	const struct profile *from;
	struct profile *to;
	uint32_t *strings;
	uint32_t *mappings;
	uint32_t *locations;
	uint32_t *label_sets;
};

static void copier_free(struct copier *copier)
{
	free(copier->strings);
	free(copier->mappings);
	free(copier->locations);
	free(copier->label_sets);
}

static struct profile_value_type copy_type(const struct copier *copier,
					   struct profile_value_type type)
{
	return (struct profile_value_type){ copier->strings[type.type],
					    copier->strings[type.unit] };
}

static void start_header(const struct copier *copier)
{
	VEC_FOREACH(type, &copier->from->sample_types)
		VEC_PUSH(&copier->to->sample_types, copy_type(copier, *type));
	copier->to->default_sample_type = copier->strings[copier->from->default_sample_type];
	copier->to->period_type = copy_type(copier, copier->from->period_type);
}

static void add_header(const struct copier *copier)
{
	const struct profile *from = copier->from;
	struct profile *to = copier->to;
	AUTO_FREE bool *is_comment = mem_alloc(pool_count(&to->strings), sizeof(bool));

	if (copy_type(copier, from->period_type).unit == to->period_type.unit)
		to->period = MAX(to->period, from->period);
	if (from->time_ns && (!to->time_ns || from->time_ns < to->time_ns))
		to->time_ns = from->time_ns;
	if (__builtin_add_overflow(to->duration_ns, from->duration_ns, &to->duration_ns))
		to->duration_ns = INT64_MAX;
	VEC_FOREACH(comment, &to->comments)
		is_comment[*comment] = true;
	VEC_FOREACH(comment, &from->comments) {
		if (!is_comment[copier->strings[*comment]])
			VEC_PUSH(&to->comments, copier->strings[*comment]);
	}
}

static uint32_t copy_mapping(struct merger *merger, const struct copier *copier,
			     struct profile_mapping mapping)
{
	mapping.path = copier->strings[mapping.path];
	mapping.build_id = copier->strings[mapping.build_id];

	uint64_t key[] = { mapping.start, mapping.limit, mapping.file_offset, mapping.path,
			   mapping.build_id };
	uint32_t index = pool_add(&merger->mappings, key, sizeof(key));

	if (index == copier->to->mappings.count)
		return profile_add_mapping(copier->to, &mapping);

	struct profile_mapping *known = &copier->to->mappings.items[index];

	known->has_functions |= mapping.has_functions;
	known->has_filenames |= mapping.has_filenames;
	known->has_line_numbers |= mapping.has_line_numbers;
	known->has_inline_frames |= mapping.has_inline_frames;
	return index;
}

static uint32_t copy_function(const struct copier *copier, uint32_t index)
{
	struct profile_function function = *profile_function(copier->from, index);

	function.name = copier->strings[function.name];
	function.system_name = copier->strings[function.system_name];
	function.filename = copier->strings[function.filename];
	return profile_add_function(copier->to, &function);
}

static uint32_t copy_location(struct merger *merger, const struct copier *copier, uint32_t index)
{
	struct profile_location location = copier->from->locations.items[index];
	AUTO_VEC VEC(struct profile_line) copies = { 0 };
	size_t count;
	const struct profile_line *lines = profile_lines(copier->from, index, &count);

	for (size_t i = 0; i < count; i++)
		VEC_PUSH(&copies, { copy_function(copier, lines[i].function), lines[i].line });
	if (location.mapping != NO_MAPPING)
		location.mapping = copier->mappings[location.mapping];

	// Its lines are part of what a location is, and only a location can have them numbered.
	uint32_t added = profile_add_location(copier->to, location.mapping, location.address);

	profile_set_lines(copier->to, added, copies.items, count);
	uint32_t known =
		pool_add(&merger->locations, VEC_LAST(&copier->to->locations), sizeof(location));

	copier->to->locations.count -= known != added;
	return known;
}

static uint32_t copy_labels(const struct copier *copier, uint32_t index)
{
	AUTO_VEC VEC(struct profile_label) copies = { 0 };
	size_t count;
	const struct profile_label *labels = profile_labels(copier->from, index, &count);

	VEC_APPEND(&copies, labels, count);
	VEC_FOREACH(label, &copies) {
		label->key = copier->strings[label->key];
		label->text = copier->strings[label->text];
		label->unit = copier->strings[label->unit];
	}
	return profile_add_labels(copier->to, copies.items, count);
}

static void copy_samples(const struct copier *copier)
{
	const struct profile *from = copier->from;
	size_t width = copier->to->sample_types.count;
	AUTO_FREE size_t *columns = mem_alloc(width, sizeof(*columns));
	AUTO_FREE int64_t *values = mem_alloc(width, sizeof(*values));
	AUTO_VEC VEC(uint32_t) copy = { 0 };

	for (size_t i = 0; i < width; i++)
		sample_type_find(from, copier->to, i, &columns[i]);
	for (uint32_t index = 0; index < profile_sample_count(from); index++) {
		struct profile_sample sample = *profile_sample(from, index);
		size_t depth;
		const uint32_t *stack = profile_stack(from, sample.stack, &depth);

		copy.count = 0;
		for (size_t i = 0; i < depth; i++)
			VEC_PUSH(&copy, copier->locations[stack[i]]);
		for (size_t i = 0; i < width; i++)
			values[i] = profile_values(from, index)[columns[i]];
		sample.stack = profile_add_stack(copier->to, copy.items, depth);
		sample.labels = copier->label_sets[sample.labels];
		profile_add_sample(copier->to, sample, values);
	}
}

int merger_add(struct merger *merger, const struct profile *profile, struct error *err)
{
	bool is_first = !merger->sum;
	int ret = is_first ? 0 : sample_types_narrow(merger->sum, profile, err);

	if (ret)
		return ret;
	if (is_first)
		merger->sum = profile_create();
	AUTO(copier_free)
	struct copier copier = {
		.from = profile,
		.to = merger->sum,
		.strings = mem_alloc(pool_count(&profile->strings), sizeof(uint32_t)),
		.mappings = mem_alloc(profile->mappings.count, sizeof(uint32_t)),
		.locations = mem_alloc(profile->locations.count, sizeof(uint32_t)),
		.label_sets = mem_alloc(pool_count(&profile->label_sets), sizeof(uint32_t)),
	};

	for (uint32_t i = 0; i < pool_count(&profile->strings); i++)
		copier.strings[i] = profile_add_string(copier.to, profile_string(profile, i));
	if (is_first)
		start_header(&copier);
	add_header(&copier);
	for (size_t i = 0; i < profile->mappings.count; i++)
		copier.mappings[i] = copy_mapping(merger, &copier, profile->mappings.items[i]);
	for (uint32_t i = 0; i < profile->locations.count; i++)
		copier.locations[i] = copy_location(merger, &copier, i);
	for (uint32_t i = 0; i < pool_count(&profile->label_sets); i++)
		copier.label_sets[i] = copy_labels(&copier, i);
	copy_samples(&copier);
	return 0;
}

void merger_free(struct merger *merger)
{
	profile_destroy(TAKE(merger->sum));
	pool_free(&merger->mappings);
	pool_free(&merger->locations);
}
