#include "profile/excerpt.h"

#include "profile/copier.h"
#include "profile/labels.h"

struct excerpt {
	struct copier copier;
	const struct excerpt_style *style;
	struct pool marker_names;
	VEC(uint32_t) markers; // the location of each of `marker_names`

	// Of the sample that is being copied.
	VEC(uint32_t) stack;
	VEC(struct profile_label) labels;
};

static void excerpt_free(struct excerpt *excerpt)
{
	copier_free(&excerpt->copier);
	pool_free(&excerpt->marker_names);
	VEC_FREE(&excerpt->markers);
	VEC_FREE(&excerpt->stack);
	VEC_FREE(&excerpt->labels);
}

static void push_marker(struct excerpt *excerpt, const char *name)
{
	uint32_t index = pool_add_string(&excerpt->marker_names, name);

	if (index == excerpt->markers.count)
		VEC_PUSH(&excerpt->markers, profile_add_marker(excerpt->copier.to, name));
	VEC_PUSH(&excerpt->stack, excerpt->markers.items[index]);
}

static void push_label(struct excerpt *excerpt, const char *key, const char *text)
{
	struct profile_label label = { .key = profile_add_string(excerpt->copier.to, key) };

	label.text = profile_add_string(excerpt->copier.to, text);
	VEC_PUSH(&excerpt->labels, label);
}

static void push_labels(struct excerpt *excerpt, uint32_t set, bool is_cut)
{
	const struct label_pairs *added = excerpt->style->added;
	const struct profile *from = excerpt->copier.from;
	size_t count;
	const struct profile_label *labels = profile_labels(from, set, &count);

	for (size_t i = 0; i < count; i++) {
		const char *key = profile_string(from, labels[i].key);
		bool is_replaced = (is_cut && !strcmp(key, LABEL_TRUNCATED)) ||
				   (added && label_pairs_have(added, key));

		if (!is_replaced)
			VEC_PUSH(&excerpt->labels, copy_label(&excerpt->copier, labels[i]));
	}
	if (is_cut)
		push_label(excerpt, LABEL_TRUNCATED, excerpt->style->reason);
}

static void push_stack_and_labels(struct excerpt *excerpt, const struct profile_sample *sample)
{
	const struct excerpt_style *style = excerpt->style;
	const char *process = label_text(excerpt->copier.from, sample->labels, LABEL_PROCESS);
	size_t depth;
	AUTO_FREE uint32_t *stack = profile_stack(excerpt->copier.from, sample->stack, &depth);
	bool is_cut = style->max_depth && depth > style->max_depth;

	for (size_t i = 0; !style->has_no_stack && i < (is_cut ? style->max_depth : depth); i++)
		VEC_PUSH(&excerpt->stack, copy_location(&excerpt->copier, stack[i]));
	if (is_cut)
		push_marker(excerpt, FRAME_TRUNCATED);
	if (!style->process_as_root)
		push_labels(excerpt, sample->labels, is_cut);
	else if (*process)
		push_marker(excerpt, process);
}

static uint32_t copy_sample(struct excerpt *excerpt, uint32_t index)
{
	const struct label_pairs *added = excerpt->style->added;
	const struct profile *from = excerpt->copier.from;
	struct profile *to = excerpt->copier.to;

	excerpt->stack.count = excerpt->labels.count = 0;
	if (excerpt->style->is_lost)
		push_marker(excerpt, FRAME_LOST);
	else
		push_stack_and_labels(excerpt, profile_sample(from, index));
	for (size_t i = 0; added && i < added->count; i++)
		push_label(excerpt, added->items[i].key, added->items[i].value);

	struct profile_sample sample = {
		profile_add_stack(to, excerpt->stack.items, excerpt->stack.count),
		profile_add_labels(to, excerpt->labels.items, excerpt->labels.count),
	};

	return profile_add_sample(to, sample, profile_values(from, index));
}

struct profile *excerpt_make(const struct profile *from, const uint32_t *samples, size_t count,
			     const struct excerpt_style *style)
{
	struct profile *to = profile_create();
	AUTO(excerpt_free) struct excerpt excerpt = { { .from = from, .to = to }, .style = style };
	size_t timed = timeline_exists(&from->timeline) ? profile_sample_count(from) : 0;
	AUTO_FREE uint32_t *indexes = mem_alloc(timed, sizeof(*indexes));

	for (size_t i = 0; i < timed; i++)
		indexes[i] = SAMPLE_DROPPED;
	copy_header(&excerpt.copier);
	for (uint32_t i = 0; i < (samples ? count : profile_sample_count(from)); i++) {
		uint32_t sample = samples ? samples[i] : i;
		uint32_t copy = copy_sample(&excerpt, sample);

		if (timed)
			indexes[sample] = copy;
	}
	if (timeline_exists(&from->timeline))
		timeline_append(&to->timeline, &from->timeline, indexes);
	// The main binary stays the first mapping, if a sample uses it.
	if (excerpt.copier.mappings && excerpt.copier.mappings[0])
		profile_set_main_mapping(to, copy_mapping(&excerpt.copier, 0));
	return to;
}
