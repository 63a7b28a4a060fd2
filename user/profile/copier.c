#include "profile/copier.h"

void copier_free(struct copier *copier)
{
	free(copier->strings);
	free(copier->mappings);
	free(copier->locations);
	free(copier->label_sets);
}

static uint32_t *slot(uint32_t **slots, size_t count, uint32_t index)
{
	if (!*slots)
		*slots = mem_alloc(count, sizeof(**slots));
	return &(*slots)[index];
}

uint32_t copy_string(struct copier *copier, uint32_t string)
{
	const struct pool *from = &copier->from->strings;
	uint32_t *copy = slot(&copier->strings, pool_count(from), string);

	if (!*copy)
		*copy = pool_add(&copier->to->strings, pool_get(from, string),
				 pool_size(from, string)) +
			1;
	return *copy - 1;
}

static uint32_t add_mapping(struct copier *copier, struct profile_mapping mapping)
{
	uint64_t key[] = { mapping.start, mapping.limit, mapping.file_offset, mapping.path,
			   mapping.build_id };
	uint32_t index =
		copier->known ? pool_add(&copier->known->mappings, key, sizeof(key)) : NO_MAPPING;

	if (index >= copier->to->mappings.count)
		return profile_add_mapping(copier->to, &mapping);
	struct profile_mapping *known = &copier->to->mappings.items[index];

	known->has_functions |= mapping.has_functions;
	known->has_filenames |= mapping.has_filenames;
	known->has_line_numbers |= mapping.has_line_numbers;
	known->has_inline_frames |= mapping.has_inline_frames;
	return index;
}

uint32_t copy_mapping(struct copier *copier, uint32_t index)
{
	if (index == NO_MAPPING)
		return NO_MAPPING;
	uint32_t *copy = slot(&copier->mappings, copier->from->mappings.count, index);

	if (!*copy) {
		struct profile_mapping mapping = copier->from->mappings.items[index];

		mapping.path = copy_string(copier, mapping.path);
		mapping.build_id = copy_string(copier, mapping.build_id);
		*copy = add_mapping(copier, mapping) + 1;
	}
	return *copy - 1;
}

static bool keeps_only_functions(const struct copier *copier)
{
	return copier->known && copier->known->keeps_only_functions;
}

static uint32_t add_location(struct copier *copier, uint32_t index)
{
	const struct profile_location *location = &copier->from->locations.items[index];
	AUTO_VEC VEC(struct profile_line) lines = { 0 };
	struct profile *to = copier->to;
	size_t count;
	const struct profile_line *first = profile_lines(copier->from, index, &count);
	bool is_coarse = count && keeps_only_functions(copier);

	VEC_APPEND(&lines, first, count);
	VEC_FOREACH(line, &lines) {
		struct profile_function function = *profile_function(copier->from, line->function);

		function.name = copy_string(copier, function.name);
		function.system_name = copy_string(copier, function.system_name);
		function.filename = copy_string(copier, function.filename);
		line->function = profile_add_function(to, &function);
		is_coarse &= function.name != 0;
	}
	for (size_t i = 0; is_coarse && i < count; i++)
		lines.items[i].line = 0;
	// The top bit tells the kernel's code.
	uint64_t address = is_coarse ? location->address & 1ULL << 63 : location->address;
	// Its lines are part of what a location is, and only a location can have them numbered.
	uint32_t added = profile_add_location(to, copy_mapping(copier, location->mapping), address);

	profile_set_lines(to, added, lines.items, count);
	uint32_t known = copier->known ? pool_add(&copier->known->locations,
						  VEC_LAST(&to->locations), sizeof(*location))
				       : added;

	to->locations.count -= known != added;
	return known;
}

uint32_t copy_location(struct copier *copier, uint32_t location)
{
	uint32_t *copy = slot(&copier->locations, copier->from->locations.count, location);

	if (!*copy)
		*copy = add_location(copier, location) + 1;
	return *copy - 1;
}

uint32_t copy_stack(struct copier *copier, uint32_t stack)
{
	size_t depth;
	AUTO_FREE uint32_t *locations = profile_stack(copier->from, stack, &depth);

	for (size_t i = 0; i < depth; i++)
		locations[i] = copy_location(copier, locations[i]);
	return profile_add_stack(copier->to, locations, depth);
}

struct profile_label copy_label(struct copier *copier, struct profile_label label)
{
	label.key = copy_string(copier, label.key);
	label.text = copy_string(copier, label.text);
	label.unit = copy_string(copier, label.unit);
	return label;
}

static uint32_t add_labels(struct copier *copier, uint32_t labels)
{
	size_t count;
	const struct profile_label *first = profile_labels(copier->from, labels, &count);
	AUTO_FREE struct profile_label *copies = mem_resize(NULL, count, sizeof(*copies));
	size_t kept = 0;

	for (size_t i = 0; i < count; i++) {
		const char *key = profile_string(copier->from, first[i].key);

		if (!keeps_only_functions(copier) ||
		    (strcmp(key, "pid") != 0 && strcmp(key, "tid") != 0))
			copies[kept++] = copy_label(copier, first[i]);
	}
	return profile_add_labels(copier->to, copies, kept);
}

uint32_t copy_labels(struct copier *copier, uint32_t labels)
{
	uint32_t *copy = slot(&copier->label_sets, pool_count(&copier->from->label_sets), labels);

	if (!*copy)
		*copy = add_labels(copier, labels) + 1;
	return *copy - 1;
}

struct profile_value_type copy_value_type(struct copier *copier, struct profile_value_type type)
{
	type.type = copy_string(copier, type.type);
	type.unit = copy_string(copier, type.unit);
	return type;
}

void copy_header(struct copier *copier)
{
	const struct profile *from = copier->from;
	struct profile *to = copier->to;

	VEC_FOREACH(type, &from->sample_types)
		VEC_PUSH(&to->sample_types, copy_value_type(copier, *type));
	VEC_FOREACH(comment, &from->comments)
		VEC_PUSH(&to->comments, copy_string(copier, *comment));
	to->default_sample_type = copy_string(copier, from->default_sample_type);
	to->period_type = copy_value_type(copier, from->period_type);
	to->period = from->period;
	to->time_ns = from->time_ns;
	to->duration_ns = from->duration_ns;
}
