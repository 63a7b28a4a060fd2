#include "format/otlp_labels.h"

#include "base/text.h"
#include "format/otlp_names.h"
#include "profile/labels.h"
#include "profile/service.h"

// A resource that is being put together.
struct resource {
	VEC(Otlp__KeyValue *) attributes; // each key is terminated
	struct arena arena;
};

static void resource_free(struct resource *resource)
{
	VEC_FREE(&resource->attributes);
	arena_free(&resource->arena);
}

static const Otlp__Value *resource_find(const struct resource *resource, const char *key)
{
	VEC_FOREACH(pair, &resource->attributes) {
		if (!strcmp((const char *)(*pair)->key.data, key))
			return (*pair)->value;
	}
	return NULL;
}

// Does nothing, and returns false, if it has that key already.
static bool resource_add(struct resource *resource, const char *key, Otlp__Value value)
{
	if (resource_find(resource, key))
		return false;
	Otlp__KeyValue *pair = arena_alloc(&resource->arena, sizeof(*pair));

	otlp__key_value__init(pair);
	pair->key = otlp_bytes(key);
	pair->value = arena_alloc(&resource->arena, sizeof(value));
	*pair->value = value;
	VEC_PUSH(&resource->attributes, pair);
	return true;
}

// A colon may also come before a registry's port, or be part of a digest.
static void add_image(struct resource *resource, const char *image)
{
	const char *colon = strchr(image, '@') ? NULL : strrchr(text_basename(image), ':');
	const char *tag = colon && colon > image && colon[1] ? colon + 1 : NULL;
	Otlp__Value name = otlp_text(image);

	if (tag)
		name.text.len = (size_t)(colon - image);
	if (resource_add(resource, OTLP_IMAGE, name) && tag)
		resource_add(resource, OTLP_IMAGE_TAGS, otlp_list(&tag, 1, &resource->arena));
}

static void add_fixed(struct resource *resource, const struct label_pairs *fixed)
{
	VEC_FOREACH(pair, fixed) {
		if (!strcmp(pair->key, LABEL_SERVICE_NAME))
			resource_add(resource, OTLP_SERVICE, otlp_text(pair->value));
	}
	VEC_FOREACH(pair, fixed) {
		const struct otlp_name *name = otlp_name_of_label(pair->key);

		if (strcmp(pair->key, LABEL_SERVICE_NAME) != 0)
			resource_add(resource,
				     name && name->is_of_resource ? name->attribute : pair->key,
				     otlp_text(pair->value));
	}
}

static int compare_keys(const void *left, const void *right)
{
	const Otlp__KeyValue *const *a = left;
	const Otlp__KeyValue *const *b = right;

	return strcmp((const char *)(*a)->key.data, (const char *)(*b)->key.data);
}

static uint32_t put_resource(struct otlp_labeller *labeller, struct resource *resource)
{
	Otlp__Resource out = OTLP__RESOURCE__INIT;

	VEC_SORT(&resource->attributes, compare_keys);
	out.attributes = resource->attributes.items;
	out.n_attributes = resource->attributes.count;
	return (uint32_t)otlp_put_message(labeller->tables, &labeller->resources, &out.base);
}

uint32_t otlp_put_empty_resource(struct otlp_labeller *labeller)
{
	return put_resource(labeller, &(struct resource){ 0 });
}

// An id is in lower case, and not all zeros.
static bool parse_id(const char *text, uint8_t *bytes, size_t size)
{
	static const char digits[] = "0123456789abcdef";

	if (strspn(text, digits) != 2 * size || text[2 * size] || !text[strspn(text, "0")])
		return false;
	for (size_t i = 0; i < size; i++, text += 2)
		bytes[i] = (uint8_t)((strchr(digits, text[0]) - digits) << 4 |
				     (strchr(digits, text[1]) - digits));
	return true;
}

// 0 unless the set has both ids.
static int32_t put_link(struct otlp_tables *tables, uint32_t set)
{
	uint8_t trace[OTLP_TRACE_BYTES], span[OTLP_SPAN_BYTES];
	Otlp__Link link = OTLP__LINK__INIT;

	if (!parse_id(label_text(tables->profile, set, OTLP_TRACE_LABEL), trace, sizeof(trace)) ||
	    !parse_id(label_text(tables->profile, set, OTLP_SPAN_LABEL), span, sizeof(span)))
		return 0;
	link.trace_id = (ProtobufCBinaryData){ sizeof(trace), trace };
	link.span_id = (ProtobufCBinaryData){ sizeof(span), span };
	return otlp_put_message(tables, &tables->links, &link.base);
}

static bool is_fixed(const struct label_pairs *fixed, const char *key, const char *text)
{
	VEC_FOREACH(pair, fixed) {
		if (!strcmp(pair->key, key) && !strcmp(pair->value, text))
			return true;
	}
	return false;
}

// `repeats` is the number of labels before it that have its key.
static void place_label(struct otlp_labeller *labeller, const struct profile_label *label,
			unsigned repeats, struct resource *resource, struct otlp_labels *out)
{
	const struct profile *profile = labeller->tables->profile;
	const char *key = profile_string(profile, label->key);
	const char *text = profile_string(profile, label->text);
	const struct otlp_name *name = repeats ? NULL : otlp_name_of_label(key);
	Otlp__Value value = label->is_number ? otlp_number(label->number) : otlp_text(text);
	// In pprof, the key stands in for the unit of a 0 that has none.
	bool has_unit = label->unit && (label->number || label->unit != label->key || !name);
	bool is_id = !strcmp(key, OTLP_TRACE_LABEL) || !strcmp(key, OTLP_SPAN_LABEL);

	if (!label->is_number &&
	    (!*text || is_fixed(labeller->fixed, key, text) || (is_id && out->link && !repeats)))
		return;
	if (name && (name->is_number != (bool)label->is_number || has_unit))
		name = NULL;
	if (name && !strcmp(name->attribute, OTLP_IMAGE)) {
		add_image(resource, text);
	} else if (name && name->is_of_resource) {
		resource_add(resource, name->attribute, value);
	} else {
		AUTO_FREE char *escaped = otlp_escape_key(key, repeats);

		out->attributes[out->attribute_count++] = otlp_put_attribute(
			labeller->tables, name ? name->attribute : escaped, value,
			has_unit ? profile_string(profile, label->unit) : "");
	}
}

static struct otlp_labels *divide(struct otlp_labeller *labeller, uint32_t set, bool is_kernel)
{
	const struct profile *profile = labeller->tables->profile;
	AUTO(resource_free) struct resource resource = { 0 };
	AUTO_FREE char *service = service_name(profile, set, is_kernel);
	size_t count;
	const struct profile_label *labels = profile_labels(profile, set, &count);
	struct otlp_labels *out =
		arena_alloc(&labeller->arena, sizeof(*out) + count * sizeof(*out->attributes));
	unsigned repeats = 0;

	*out = (struct otlp_labels){ .link = put_link(labeller->tables, set) };
	add_fixed(&resource, labeller->fixed);
	// A set is sorted, so labels with one key are neighbours.
	for (size_t i = 0; i < count; i++) {
		repeats = i && labels[i].key == labels[i - 1].key ? repeats + 1 : 0;
		place_label(labeller, &labels[i], repeats, &resource, out);
	}
	if (resource_add(&resource, OTLP_SERVICE, otlp_text(service)))
		resource_add(&resource, OTLP_SERVICE_IS_DERIVED, otlp_true());
	const Otlp__Value *container = resource_find(&resource, OTLP_CONTAINER);

	if (container && resource_find(&resource, OTLP_POD))
		resource_add(&resource, OTLP_POD_CONTAINER, *container);
	out->resource = put_resource(labeller, &resource);
	return out;
}

const struct otlp_labels *otlp_labels_of(struct otlp_labeller *labeller, uint32_t sample)
{
	const struct profile *profile = labeller->tables->profile;
	const struct profile_sample *ids = profile_sample(profile, sample);
	bool is_kernel = stack_has_only_kernel_frames(profile, ids->stack);

	if (!labeller->known)
		labeller->known = mem_alloc(2 * (size_t)pool_count(&profile->label_sets),
					    sizeof(struct otlp_labels *));
	struct otlp_labels **known = &labeller->known[2 * (size_t)ids->labels + is_kernel];

	if (!*known)
		*known = divide(labeller, ids->labels, is_kernel);
	return *known;
}

void otlp_labeller_free(struct otlp_labeller *labeller)
{
	pool_free(&labeller->resources);
	free(labeller->known);
	arena_free(&labeller->arena);
}
