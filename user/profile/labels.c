#include "profile/labels.h"

#include <inttypes.h>

#include "base/buffer.h"

const char *label_value(const struct profile *profile, const struct profile_label *label,
			struct label_digits *digits)
{
	if (!label->is_number)
		return profile_string(profile, label->text);
	snprintf(digits->text, sizeof(digits->text), "%" PRId64, label->number);
	return digits->text;
}

const char *label_text(const struct profile *profile, uint32_t labels, const char *key)
{
	size_t count;

	for (const struct profile_label *label = profile_labels(profile, labels, &count); count;
	     count--, label++) {
		if (!strcmp(profile_string(profile, label->key), key))
			return profile_string(profile, label->text);
	}
	return "";
}

static void collect_keys(const struct profile *profile, struct pool *keys)
{
	for (uint32_t set = 0; set < pool_count(&profile->label_sets); set++) {
		size_t count;
		const struct profile_label *labels = profile_labels(profile, set, &count);

		for (size_t i = 0; i < count; i++)
			pool_add_string(keys, profile_string(profile, labels[i].key));
	}
}

const char *label_key_meant(const struct profile *profile, const char *key)
{
	AUTO(pool_free) struct pool keys = { 0 };
	uint32_t id;

	if (strcmp(key, "process") != 0)
		return key;
	collect_keys(profile, &keys);
	return pool_find(&keys, key, strlen(key), &id) ? key : LABEL_PROCESS;
}

int label_require(const struct profile *profile, const char *key, struct error *err)
{
	AUTO(pool_free) struct pool keys = { 0 };
	AUTO_BUFFER struct buffer list = { 0 };
	uint32_t id;

	collect_keys(profile, &keys);
	if (!profile_sample_count(profile) || pool_find(&keys, key, strlen(key), &id))
		return 0;
	error_say(err, -ENOENT, "no sample has the label '%s'", key);
	if (!pool_count(&keys))
		return error_remedy(err, -ENOENT, "This profile has no labels at all.");
	for (id = 0; id < pool_count(&keys); id++) {
		buffer_put(&list, ", ", id ? 2 : 0);
		buffer_put(&list, pool_get(&keys, id), pool_size(&keys, id));
	}
	buffer_put_string(&list, "");
	return error_remedy(err, -ENOENT, "The labels are: %s.", (const char *)list.items);
}

uint32_t labels_with(struct profile *profile, uint32_t labels, const char *key, const char *text)
{
	AUTO_VEC VEC(struct profile_label) kept = { 0 };
	struct profile_label added = { .key = profile_add_string(profile, key) };
	size_t count;

	for (const struct profile_label *label = profile_labels(profile, labels, &count); count--;
	     label++) {
		if (label->key != added.key)
			VEC_PUSH(&kept, *label);
	}
	if ((added.text = profile_add_string(profile, text)))
		VEC_PUSH(&kept, added);
	return profile_add_labels(profile, kept.items, kept.count);
}
