#include "export/pyroscope/series.h"

#include "base/numbers.h"
#include "base/text.h"
#include "profile/labels.h"
#include "profile/service.h"

// Pyroscope takes 2,048 bytes, and a character has up to four.
#define MAX_VALUE_CHARACTERS 512
#define MAX_SERIES 256

// Process and thread names, cgroups and ids would each multiply the server's series.
static const char *const kept_labels[] = { "container", "image", "namespace", "pod" };

static void put_label(struct buffer *labels, const char *name, const char *value)
{
	AUTO_FREE char *valid = text_to_utf8(value);

	if (!*valid)
		return;
	text_shorten(valid, MAX_VALUE_CHARACTERS);
	buffer_put_string(labels, name);
	buffer_put_string(labels, valid);
}

// The index of the series for the samples that have the label set `set`. A new series is added.
static uint32_t find_series(struct series_list *list, const struct profile *profile, uint32_t set,
			    bool is_kernel, const struct label_pairs *fixed)
{
	AUTO_FREE char *service = service_name(profile, set, is_kernel);
	AUTO_BUFFER struct buffer labels = { 0 };

	put_label(&labels, "__name__", list->family_name);
	// The server would take allocations for running totals, and subtract the window before.
	if (!strcmp(list->family_name, "memory"))
		put_label(&labels, "__delta__", "false");
	if (!label_pairs_have(fixed, LABEL_SERVICE_NAME))
		put_label(&labels, LABEL_SERVICE_NAME, service);
	for (size_t i = 0; i < ARRAY_LEN(kept_labels); i++)
		put_label(&labels, kept_labels[i], label_text(profile, set, kept_labels[i]));
	VEC_FOREACH(pair, fixed)
		put_label(&labels, pair->key, pair->value);
	uint32_t index = pool_add(&list->label_sets, labels.items, labels.count);

	if (index == list->series.count)
		VEC_PUSH(&list->series, { .labels = cursor_over(pool_get(&list->label_sets, index),
								labels.count) });
	return index;
}

static int compare_weights(const void *left, const void *right)
{
	const struct series *a = left;
	const struct series *b = right;

	return COMPARE(b->weight, a->weight) ?: COMPARE(a->samples.items[0], b->samples.items[0]);
}

static void keep_heaviest(struct series_list *list)
{
	struct series *other = list->series.items;

	qsort(other + 1, list->series.count - 1, sizeof(*other), compare_weights);
	for (; list->series.count > MAX_SERIES; list->series.count--) {
		struct series *lightest = VEC_LAST(&list->series);

		VEC_APPEND(&other->samples, lightest->samples.items, lightest->samples.count);
		VEC_FREE(&lightest->samples);
	}
}

void series_list_make(struct series_list *list, const struct profile *profile,
		      const struct family *family, const struct label_pairs *fixed)
{
	// For each label set, without and with `is_kernel`: its series plus 1, or 0 until needed.
	AUTO_FREE uint32_t *known =
		mem_alloc(2 * (size_t)pool_count(&profile->label_sets), sizeof(*known));

	list->family_name = family->name;
	// The empty label set belongs to the service "other".
	find_series(list, profile, 0, false, fixed);
	VEC_FOREACH(index, &family->samples) {
		const struct profile_sample *sample = profile_sample(profile, *index);
		bool is_kernel = stack_has_only_kernel_frames(profile, sample->stack);
		uint32_t *number = &known[2 * (size_t)sample->labels + is_kernel];

		if (!*number)
			*number = find_series(list, profile, sample->labels, is_kernel, fixed) + 1;
		struct series *series = &list->series.items[*number - 1];

		VEC_PUSH(&series->samples, *index);
		series->weight += (uint64_t)profile_values(profile, *index)[family->weight_type];
	}
	keep_heaviest(list);
}

void series_list_free(struct series_list *list)
{
	VEC_FOREACH(series, &list->series)
		VEC_FREE(&series->samples);
	VEC_FREE(&list->series);
	pool_free(&list->label_sets);
}
