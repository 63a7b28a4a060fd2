#include "format/otlp.h"

#include "format/otlp_names.h"
#include "format/otlp_source.h"
#include "format/otlp_times.h"
#include "format/read_limits.h"
#include "profile/service.h"

// Of one resource, and of one sample. Each sample gets those of its resource.
#define MAX_ATTRIBUTES 256

struct label_list {
	struct profile_label *items; // laid out as a VEC
	size_t count;
	size_t capacity;
};

struct reader {
	struct otlp_source source;
	struct otlp_times times;
	struct pool types;	    // struct profile_value_type, as the request has them
	struct label_list resource; // the labels of the one that is being read
	struct label_list labels;   // of a sample
	size_t frames;		    // in all samples so far
};

static void reader_free(struct reader *reader)
{
	otlp_source_free(&reader->source);
	VEC_FREE(&reader->times.events);
	pool_free(&reader->types);
	VEC_FREE(&reader->resource);
	VEC_FREE(&reader->labels);
}

static const char *text_of(const struct reader *reader, uint32_t string)
{
	return profile_string(reader->source.profile, string);
}

static struct profile_label *find_label(const struct reader *reader, const struct label_list *list,
					const char *key)
{
	VEC_FOREACH(label, list) {
		if (!strcmp(text_of(reader, label->key), key))
			return label;
	}
	return NULL;
}

static bool attributes_fit(struct reader *reader, size_t count)
{
	if (count > MAX_ATTRIBUTES)
		otlp_fault(&reader->source, -EFBIG,
			   "has %zu attributes in one place, more than the limit of %d", count,
			   MAX_ATTRIBUTES);
	return !reader->source.status;
}

// Adds it under sonde's name for it, unless it is empty.
static void add_label(struct reader *reader, struct label_list *list, struct profile_label label)
{
	const char *attribute = text_of(reader, label.key);
	const struct otlp_name *name = otlp_name_of_attribute(attribute);
	const char *key = name ? name->label : otlp_unescape_key(attribute);

	if (key != attribute)
		label.key = profile_add_string(reader->source.profile, key);
	if (label.text || label.is_number)
		VEC_PUSH(list, label);
}

static void read_resource(struct reader *reader, ProtobufCBinaryData bytes)
{
	struct otlp_source *source = &reader->source;
	const Otlp__Resource *in = otlp_unpack(source, &otlp__resource__descriptor, bytes);
	AUTO_VEC struct label_list all = { 0 };

	for (size_t i = 0; attributes_fit(reader, in->n_attributes) && i < in->n_attributes; i++)
		VEC_PUSH(&all, otlp_get_pair(source, in->attributes[i]));

	struct profile_label *image = find_label(reader, &all, OTLP_IMAGE);
	struct profile_label *tags = find_label(reader, &all, OTLP_IMAGE_TAGS);
	struct profile_label *derived = find_label(reader, &all, OTLP_SERVICE_IS_DERIVED);
	// These say nothing that the other labels do not.
	struct profile_label *needless[] = {
		derived,
		derived ? find_label(reader, &all, OTLP_SERVICE) : NULL,
		image ? tags : NULL,
		find_label(reader, &all, OTLP_POD_CONTAINER)
			? find_label(reader, &all, OTLP_CONTAINER)
			: NULL,
	};

	if (image && image->text && tags && tags->text) {
		AUTO_FREE char *whole = mem_printf("%.1000s:%.1000s", text_of(reader, image->text),
						   text_of(reader, tags->text));

		image->text = profile_add_string(source->profile, whole);
	}
	for (size_t i = 0; i < ARRAY_LEN(needless); i++) {
		if (needless[i])
			*needless[i] = (struct profile_label){ 0 };
	}
	reader->resource.count = 0;
	VEC_FOREACH(label, &all)
		add_label(reader, &reader->resource, *label);
}

static void add_id(struct reader *reader, const char *key, ProtobufCBinaryData id, size_t size)
{
	struct profile_label label = { .key = profile_add_string(reader->source.profile, key) };

	if (id.len != size) {
		otlp_fault(&reader->source, -EBADMSG, "has a %s of %zu bytes instead of %zu", key,
			   id.len, size);
		return;
	}
	label.text = otlp_get_hex(&reader->source, id);
	VEC_PUSH(&reader->labels, label);
}

// A sample's attribute replaces that of its resource, unless it is one more label with that key.
static void add_attribute(struct reader *reader, int32_t index, size_t *inherited)
{
	struct profile_label attribute = otlp_get_attribute(&reader->source, index);
	const char *key = text_of(reader, attribute.key);
	struct label_list *labels = &reader->labels;
	size_t before = labels->count;

	add_label(reader, labels, attribute);
	if (labels->count == before || otlp_unescape_key(key) != key)
		return;
	for (size_t i = 0; i < *inherited; i++) {
		if (labels->items[i].key == VEC_LAST(labels)->key) {
			labels->items[i] = labels->items[--*inherited];
			labels->items[*inherited] = labels->items[--labels->count];
			return;
		}
	}
}

static uint32_t read_labels(struct reader *reader, const Otlp__Sample *in)
{
	struct otlp_source *source = &reader->source;
	struct label_list *labels = &reader->labels;
	size_t inherited = reader->resource.count;

	labels->count = 0;
	VEC_APPEND(labels, reader->resource.items, reader->resource.count);
	for (size_t i = 0; attributes_fit(reader, in->n_attributes) && i < in->n_attributes; i++)
		add_attribute(reader, in->attributes[i], &inherited);
	if (in->link) {
		const Otlp__Link *link = otlp_get_link(source, in->link);

		add_id(reader, OTLP_TRACE_LABEL, link->trace_id, OTLP_TRACE_BYTES);
		add_id(reader, OTLP_SPAN_LABEL, link->span_id, OTLP_SPAN_BYTES);
	}
	return profile_add_labels(source->profile, labels->items, labels->count);
}

static bool has_sound_shape(const Otlp__Sample *in)
{
	return (in->n_values || in->n_times_ns) &&
	       (!in->n_values || !in->n_times_ns || in->n_values == in->n_times_ns) &&
	       (!in->n_lengths_ms || in->n_lengths_ms == in->n_times_ns);
}

// Samples share their stacks and labels, so a small file can describe an enormous profile.
static void check_size(struct reader *reader)
{
	size_t bytes = profile_memory(reader->source.profile) +
		       reader->times.events.count * sizeof(struct otlp_event);

	if (reader->frames > MAX_TOTAL_FRAMES)
		otlp_fault(&reader->source, -EFBIG,
			   "has more frames in all its stacks than the limit of %d",
			   MAX_TOTAL_FRAMES);
	if (bytes > MAX_DECODED_SIZE)
		otlp_fault(&reader->source, -EFBIG, "has samples beyond the limit of %zu MiB",
			   MAX_DECODED_SIZE / MIB);
}

static void read_sample(struct reader *reader, const Otlp__Profile *within, const Otlp__Sample *in,
			uint32_t type)
{
	struct otlp_source *source = &reader->source;
	struct profile_sample sample = { .stack = otlp_get_stack(source, in->stack) };
	uint32_t known = profile_sample_count(source->profile);
	int64_t values[MAX_SAMPLE_TYPES];

	sample.labels = read_labels(reader, in);
	if (!has_sound_shape(in))
		otlp_fault(source, -EBADMSG, "has a sample with %zu values for %zu times",
			   in->n_values, in->n_times_ns);
	memset(values, 0, source->profile->sample_types.count * sizeof(*values));
	for (size_t i = 0; i < MAX(in->n_values, in->n_times_ns) && !source->status; i++) {
		values[type] = in->n_values ? in->values[i] : 1;
		if (values[type])
			otlp_times_add_event(&reader->times, within, in, i,
					     profile_add_sample(source->profile, sample, values),
					     type);
		check_size(reader);
	}
	if (profile_sample_count(source->profile) > known)
		reader->frames += source->depths.items[sample.stack];
}

static struct profile_value_type value_type(struct reader *reader, const Otlp__ValueType *in)
{
	struct profile_value_type out = { otlp_get_string(&reader->source, in ? in->type : 0), 0 };

	out.unit = otlp_get_string(&reader->source, in ? in->unit : 0);
	return out;
}

static uint32_t number_type(struct reader *reader, const Otlp__Profile *in)
{
	struct profile_value_type type = value_type(reader, in->sample_type);

	return pool_add(&reader->types, &type, sizeof(type));
}

static void read_profile_attribute(struct reader *reader, int32_t index)
{
	struct profile *profile = reader->source.profile;
	struct profile_label label = otlp_get_attribute(&reader->source, index);
	const char *key = text_of(reader, label.key);

	if (!strcmp(key, OTLP_RESOLUTION))
		reader->times.resolution_ms =
			(uint32_t)CLAMP(label.number, reader->times.resolution_ms, UINT32_MAX);
	if (!strcmp(key, OTLP_DURATION))
		profile->duration_ns = MAX(profile->duration_ns, label.number);
	if (!strcmp(key, OTLP_COMMENTS) && !profile->comments.count)
		otlp_get_comments(&reader->source, index);
}

static void read_header(struct reader *reader, const Otlp__Profile *in)
{
	struct profile *profile = reader->source.profile;
	bool is_first = !pool_count(&reader->types);

	if (number_type(reader, in) == MAX_SAMPLE_TYPES)
		otlp_fault(&reader->source, -EFBIG, "has more sample types than the limit of %d",
			   MAX_SAMPLE_TYPES);
	// Events that are counted one by one have the period 1, which says nothing of the others.
	if (is_first || (profile->period == 1 && in->period != 1)) {
		profile->period = in->period;
		profile->period_type = value_type(reader, in->period_type);
	}
	otlp_times_add_profile(&reader->times, in);
	for (size_t i = 0; i < in->n_attributes; i++)
		read_profile_attribute(reader, in->attributes[i]);
}

static void read_samples(struct reader *reader, const Otlp__Profile *in)
{
	uint32_t type = pool_count(&reader->types) - 1 - number_type(reader, in);

	for (size_t i = 0; i < in->n_samples && !reader->source.status; i++)
		read_sample(reader, in, in->samples[i], type);
}

static void each_profile(struct reader *reader, const Otlp__ResourceProfiles *in,
			 void (*read_one)(struct reader *reader, const Otlp__Profile *in))
{
	for (size_t i = 0; i < in->n_scopes; i++) {
		for (size_t j = 0; j < in->scopes[i]->n_profiles && !reader->source.status; j++)
			read_one(reader, in->scopes[i]->profiles[j]);
	}
}

static void read_request(struct reader *reader, const Otlp__Request *in)
{
	struct otlp_source *source = &reader->source;

	for (size_t i = 0; i < in->n_resources; i++)
		each_profile(reader, in->resources[i], read_header);
	if (!pool_count(&reader->types))
		otlp_fault(source, -EBADMSG, "is an OTLP request with no profile");
	// OTLP's default type is its first, and pprof's its last.
	for (uint32_t i = pool_count(&reader->types); i--;)
		VEC_PUSH(&source->profile->sample_types,
			 *(const struct profile_value_type *)pool_get(&reader->types, i));
	for (size_t i = 0; i < in->n_resources && !source->status; i++) {
		read_resource(reader, in->resources[i]->resource);
		each_profile(reader, in->resources[i], read_samples);
	}
	if (!source->status && !otlp_times_finish(&reader->times, source->profile))
		otlp_fault(source, -EBADMSG, "has a time beyond the year 2255");
}

int otlp_read(const void *bytes, size_t size, struct profile **out, struct error *err)
{
	AUTO(reader_free) struct reader reader = { 0 };

	if (!otlp_source_open(&reader.source, bytes, size, err))
		read_request(&reader, reader.source.request);
	if (!reader.source.status)
		*out = TAKE(reader.source.profile);
	else if (reader.source.status == -EBADMSG)
		error_remedy(err, -EBADMSG, "Give one whole export request, in binary protobuf.");
	return reader.source.status;
}

// In both formats field 1 is a message. Each of its own fields has a length in a request, and none
// has in pprof. Fields come in any order: the Collector writes the last one first.
bool otlp_is_request(const void *bytes, size_t size)
{
	enum {
		FIELD_1 = 1 << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED,
		FIELD_2 = 2 << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED,
	};
	struct cursor cursor = cursor_over(bytes, size);
	uint8_t tag;

	while ((tag = CURSOR_READ(&cursor, uint8_t)) == FIELD_2)
		cursor_take(&cursor, cursor_leb128(&cursor, false));
	if (tag != FIELD_1 || !cursor_leb128(&cursor, false))
		return false;
	return (CURSOR_READ(&cursor, uint8_t) & 7) == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
}
