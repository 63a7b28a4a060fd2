#include "agent/excerpt.h"

#include "profile/labels.h"

// Each array turns an index of `from` into one of `to` plus 1, or holds 0 until that is needed.
struct excerpt {
	const struct profile *from;
	const struct excerpt_style *style;
	struct profile *to;
	uint32_t *mappings;
	uint32_t *locations;
	struct pool marker_names;
	VEC(uint32_t) markers;
	VEC(uint32_t) stack;
	VEC(struct profile_label) labels;
};

static void excerpt_free(struct excerpt *excerpt)
{
	free(excerpt->mappings);
	free(excerpt->locations);
	pool_free(&excerpt->marker_names);
	VEC_FREE(&excerpt->markers);
	VEC_FREE(&excerpt->stack);
	VEC_FREE(&excerpt->labels);
}

static void move_string(struct excerpt *excerpt, uint32_t *string)
{
	*string = pool_add_string(&excerpt->to->strings, profile_string(excerpt->from, *string));
}

static uint32_t take_mapping(struct excerpt *excerpt, uint32_t index)
{
	if (index == NO_MAPPING)
		return NO_MAPPING;
	if (!excerpt->mappings[index]) {
		struct profile_mapping mapping = excerpt->from->mappings.items[index];

		move_string(excerpt, &mapping.path);
		move_string(excerpt, &mapping.build_id);
		excerpt->mappings[index] = profile_add_mapping(excerpt->to, &mapping) + 1;
	}
	return excerpt->mappings[index] - 1;
}

static uint32_t take_location(struct excerpt *excerpt, uint32_t index)
{
	if (excerpt->locations[index])
		return excerpt->locations[index] - 1;
	const struct profile_location *location = &excerpt->from->locations.items[index];
	AUTO_VEC VEC(struct profile_line) lines = { 0 };
	size_t count;
	const struct profile_line *first = profile_lines(excerpt->from, index, &count);

	VEC_APPEND(&lines, first, count);
	VEC_FOREACH(line, &lines) {
		struct profile_function function = *profile_function(excerpt->from, line->function);

		move_string(excerpt, &function.name);
		move_string(excerpt, &function.system_name);
		move_string(excerpt, &function.filename);
		line->function = profile_add_function(excerpt->to, &function);
	}
	uint32_t added = profile_add_location(excerpt->to, take_mapping(excerpt, location->mapping),
					      location->address);

	profile_set_lines(excerpt->to, added, lines.items, count);
	excerpt->locations[index] = added + 1;
	return added;
}

static void push_marker(struct excerpt *excerpt, const char *name)
{
	uint32_t index = pool_add_string(&excerpt->marker_names, name);

	if (index == excerpt->markers.count)
		VEC_PUSH(&excerpt->markers, profile_add_marker(excerpt->to, name));
	VEC_PUSH(&excerpt->stack, excerpt->markers.items[index]);
}

static void push_label(struct excerpt *excerpt, const char *key, const char *text)
{
	struct profile_label label = { .key = profile_add_string(excerpt->to, key) };

	label.text = profile_add_string(excerpt->to, text);
	VEC_PUSH(&excerpt->labels, label);
}

static void take_labels(struct excerpt *excerpt, uint32_t set, bool is_cut)
{
	size_t count;
	const struct profile_label *labels = profile_labels(excerpt->from, set, &count);

	for (size_t i = 0; i < count; i++) {
		struct profile_label label = labels[i];

		if (is_cut && !strcmp(profile_string(excerpt->from, label.key), LABEL_TRUNCATED))
			continue;
		move_string(excerpt, &label.key);
		move_string(excerpt, &label.text);
		move_string(excerpt, &label.unit);
		VEC_PUSH(&excerpt->labels, label);
	}
	if (is_cut)
		push_label(excerpt, LABEL_TRUNCATED, excerpt->style->reason);
}

static void take_detail(struct excerpt *excerpt, const struct profile_sample *sample)
{
	const struct excerpt_style *style = excerpt->style;
	const char *process = label_text(excerpt->from, sample->labels, LABEL_PROCESS);
	size_t depth;
	const uint32_t *stack = profile_stack(excerpt->from, sample->stack, &depth);
	bool is_cut = style->max_depth && depth > style->max_depth;

	for (size_t i = 0; i < (is_cut ? style->max_depth : depth); i++)
		VEC_PUSH(&excerpt->stack, take_location(excerpt, stack[i]));
	if (is_cut)
		push_marker(excerpt, FRAME_TRUNCATED);
	if (!style->process_as_root)
		take_labels(excerpt, sample->labels, is_cut);
	else if (*process)
		push_marker(excerpt, process);
}

static void take_sample(struct excerpt *excerpt, uint32_t index)
{
	const struct label_pairs *added = excerpt->style->added;
	struct profile *to = excerpt->to;

	excerpt->stack.count = excerpt->labels.count = 0;
	if (excerpt->style->is_lost)
		push_marker(excerpt, FRAME_LOST);
	else
		take_detail(excerpt, profile_sample(excerpt->from, index));
	for (size_t i = 0; added && i < added->count; i++)
		push_label(excerpt, added->items[i].key, added->items[i].value);

	struct profile_sample sample = {
		profile_add_stack(to, excerpt->stack.items, excerpt->stack.count),
		profile_add_labels(to, excerpt->labels.items, excerpt->labels.count),
	};

	profile_add_sample(to, sample, profile_values(excerpt->from, index));
}

static void take_header(struct excerpt *excerpt)
{
	const struct profile *from = excerpt->from;
	struct profile *to = excerpt->to;

	VEC_APPEND(&to->sample_types, from->sample_types.items, from->sample_types.count);
	VEC_FOREACH(type, &to->sample_types) {
		move_string(excerpt, &type->type);
		move_string(excerpt, &type->unit);
	}
	VEC_APPEND(&to->comments, from->comments.items, from->comments.count);
	VEC_FOREACH(comment, &to->comments)
		move_string(excerpt, comment);
	to->default_sample_type = from->default_sample_type;
	to->period_type = from->period_type;
	move_string(excerpt, &to->default_sample_type);
	move_string(excerpt, &to->period_type.type);
	move_string(excerpt, &to->period_type.unit);
	to->period = from->period;
	to->time_ns = from->time_ns;
	to->duration_ns = from->duration_ns;
}

struct profile *excerpt_make(const struct profile *from, const uint32_t *samples, size_t count,
			     const struct excerpt_style *style)
{
	AUTO(excerpt_free)
	struct excerpt excerpt = {
		.from = from,
		.style = style,
		.to = profile_create(),
		.mappings = mem_alloc(from->mappings.count + 1, sizeof(uint32_t)),
		.locations = mem_alloc(from->locations.count, sizeof(uint32_t)),
	};

	take_header(&excerpt);
	for (uint32_t i = 0; i < (samples ? count : profile_sample_count(from)); i++)
		take_sample(&excerpt, samples ? samples[i] : i);
	if (excerpt.mappings[0])
		profile_set_main_mapping(excerpt.to, excerpt.mappings[0] - 1);
	return excerpt.to;
}
