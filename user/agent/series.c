#include "agent/series.h"

#include "base/numbers.h"
#include "base/text.h"
#include "profile/labels.h"

// Pyroscope takes 2,048 bytes, and a character has up to four.
#define MAX_VALUE_CHARACTERS 512
#define UNIT_SUFFIX ".service"
#define NO_SERIES UINT32_MAX

// Process and thread names, cgroups and ids would each multiply the server's series.
static const char *const kept_labels[] = { "container", "image", "namespace", "pod" };

// Indexes into the list's texts.
struct series_key {
	uint32_t service;
	uint32_t kept[ARRAY_LEN(kept_labels)];
};

struct grouping {
	struct series_list *list;
	const struct profile *profile;
	const struct label_pairs *fixed;
	struct pool keys; // by series
};

static uint32_t keep_text(struct series_list *list, const char *text)
{
	AUTO_FREE char *valid = text_to_utf8(text);

	text_shorten(valid, MAX_VALUE_CHARACTERS);
	return pool_add_string(&list->texts, valid);
}

// The innermost of systemd's services in the path, without the instance of a template.
static char *unit_of(const char *cgroup)
{
	AUTO_FREE char *path = mem_strdup(cgroup);

	for (char *slash; (slash = strrchr(path, '/')); *slash = '\0') {
		const char *name = slash + 1;

		if (text_ends_with(name, UNIT_SUFFIX) && strcspn(name, "@."))
			return mem_printf(
				"%.*s",
				(int)MIN(strcspn(name, "@"), strlen(name) - strlen(UNIT_SUFFIX)),
				name);
	}
	return NULL;
}

static bool has_only_kernel_frames(const struct profile *profile,
				   const struct profile_sample *sample)
{
	size_t depth;
	const uint32_t *stack = profile_stack(profile, sample->stack, &depth);

	return depth && profile->locations.items[stack[depth - 1]].address >> 63;
}

// The caller frees it.
static char *service_of(const struct profile *profile, uint32_t labels, bool is_kernel)
{
	const char *container = label_text(profile, labels, "container");
	const char *namespace = label_text(profile, labels, "namespace");
	const char *id = label_text(profile, labels, "container_id");
	const char *process = label_text(profile, labels, LABEL_PROCESS);

	if (*container)
		return mem_printf("%s%s%s", namespace, *namespace ? "/" : "", container);
	if (*id)
		return mem_printf("%.12s", id);
	return unit_of(label_text(profile, labels, "cgroup"))
		       ?: mem_strdup(is_kernel	? "kernel"
				     : *process ? process
						: OTHER_SERVICE);
}

static void add_label(struct grouping *grouping, struct series *series, const char *key,
		      uint32_t text)
{
	const char *value = pool_get(&grouping->list->texts, text);

	if (*value)
		VEC_PUSH(&series->labels, { key, value });
}

static struct series make_series(struct grouping *grouping, const struct series_key *key)
{
	struct series series = { 0 };

	VEC_PUSH(&series.labels, { "__name__", "process_cpu" });
	if (!label_pairs_have(grouping->fixed, SERVICE_LABEL))
		add_label(grouping, &series, SERVICE_LABEL, key->service);
	for (size_t i = 0; i < ARRAY_LEN(kept_labels); i++)
		add_label(grouping, &series, kept_labels[i], key->kept[i]);
	VEC_FOREACH(pair, grouping->fixed)
		add_label(grouping, &series, pair->key, keep_text(grouping->list, pair->value));
	return series;
}

// Two series with equal labels and one time may be taken for copies of each other.
static uint32_t find_series(struct grouping *grouping, struct series_key key)
{
	if (label_pairs_have(grouping->fixed, SERVICE_LABEL))
		key.service = 0;
	uint32_t index = pool_add(&grouping->keys, &key, sizeof(key));

	if (index == grouping->list->series.count)
		VEC_PUSH(&grouping->list->series, make_series(grouping, &key));
	return index;
}

static uint32_t series_of(struct grouping *grouping, uint32_t labels, bool is_kernel)
{
	AUTO_FREE char *service = service_of(grouping->profile, labels, is_kernel);
	struct series_key key = { .service = keep_text(grouping->list, service) };

	for (size_t i = 0; i < ARRAY_LEN(kept_labels); i++)
		key.kept[i] = keep_text(grouping->list,
					label_text(grouping->profile, labels, kept_labels[i]));
	return find_series(grouping, key);
}

static void series_free(struct series *series)
{
	VEC_FREE(&series->labels);
	VEC_FREE(&series->samples);
}

static int compare_weights(const void *left, const void *right)
{
	const struct series *a = left;
	const struct series *b = right;

	return COMPARE(b->weight, a->weight) ?: COMPARE(a->samples.items[0], b->samples.items[0]);
}

// The first series is OTHER_SERVICE's.
static void keep_hottest(struct series_list *list)
{
	struct series *other = list->series.items;

	qsort(other + 1, list->series.count - 1, sizeof(*other), compare_weights);
	for (; list->series.count > MAX_SERIES; list->series.count--) {
		struct series *coolest = VEC_LAST(&list->series);

		VEC_APPEND(&other->samples, coolest->samples.items, coolest->samples.count);
		series_free(coolest);
	}
	if (!other->samples.count) {
		series_free(other);
		memmove(other, other + 1, --list->series.count * sizeof(*other));
	}
}

void series_list_make(struct series_list *list, const struct profile *profile,
		      const struct label_pairs *fixed)
{
	struct grouping grouping = { list, profile, fixed, .keys = { .slots = NULL } };
	size_t known_count = 2 * (size_t)pool_count(&profile->label_sets);
	AUTO_FREE uint32_t *known = mem_alloc(known_count, sizeof(*known));

	memset(known, 0xff, known_count * sizeof(*known));
	keep_text(list, "");
	find_series(&grouping, (struct series_key){ .service = keep_text(list, OTHER_SERVICE) });
	for (uint32_t i = 0; i < profile_sample_count(profile); i++) {
		const struct profile_sample *sample = profile_sample(profile, i);
		bool is_kernel = has_only_kernel_frames(profile, sample);
		uint32_t *index = &known[2 * (size_t)sample->labels + is_kernel];

		if (*index == NO_SERIES)
			*index = series_of(&grouping, sample->labels, is_kernel);
		struct series *series = &list->series.items[*index];

		VEC_PUSH(&series->samples, i);
		series->weight +=
			(uint64_t)profile_values(profile, i)[profile->sample_types.count - 1];
	}
	keep_hottest(list);
	pool_free(&grouping.keys);
}

void series_list_free(struct series_list *list)
{
	VEC_FOREACH(series, &list->series)
		series_free(series);
	VEC_FREE(&list->series);
	pool_free(&list->texts);
}
