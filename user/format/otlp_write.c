#include "format/otlp.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "format/otlp_labels.h"
#include "format/otlp_names.h"
#include "profile/sample_types.h"

#define NO_TYPE SIZE_MAX

struct sample_list {
	uint32_t *items; // laid out as a VEC
	size_t count;
	size_t capacity;
};

struct writer {
	const struct profile *profile;
	bool is_for_server;
	struct otlp_tables tables;
	struct otlp_labeller labeller;
	VEC(struct sample_list) samples; // of each resource
	VEC(size_t) types;		 // in the order of writing
	size_t timed_type;		 // which the period is of, or NO_TYPE

	// Those of sample N are from first_spans[N] up to first_spans[N + 1], by time.
	struct span *spans;
	size_t *first_spans;

	Otlp__Profile header; // what all profiles have in common
	int32_t attributes[3];

	struct arena arena;	     // for one resource
	VEC(Otlp__Sample *) written; // of one profile
};

static void writer_free(struct writer *writer)
{
	otlp_tables_free(&writer->tables);
	otlp_labeller_free(&writer->labeller);
	VEC_FOREACH(list, &writer->samples)
		VEC_FREE(list);
	VEC_FREE(&writer->samples);
	VEC_FREE(&writer->types);
	free(writer->spans);
	free(writer->first_spans);
	arena_free(&writer->arena);
	VEC_FREE(&writer->written);
}

static void *keep(struct writer *writer, const void *bytes, size_t size)
{
	void *copy = arena_alloc(&writer->arena, size);

	return size ? memcpy(copy, bytes, size) : copy;
}

static int compare_spans(const void *left, const void *right)
{
	const struct span *a = left;
	const struct span *b = right;

	return COMPARE(a->sample, b->sample) ?: COMPARE(a->start_ms, b->start_ms);
}

static void index_spans(struct writer *writer)
{
	const struct timeline *timeline = &writer->profile->timeline;
	size_t sample_count = profile_sample_count(writer->profile);
	size_t count = timeline->spans.count;

	writer->first_spans = mem_alloc(sample_count + 1, sizeof(size_t));
	if (!count)
		return;
	writer->spans = mem_copy(timeline->spans.items, count * sizeof(struct span));
	qsort(writer->spans, count, sizeof(struct span), compare_spans);
	for (size_t i = 0; i < count; i++)
		writer->first_spans[writer->spans[i].sample + 1]++;
	for (size_t i = 0; i < sample_count; i++)
		writer->first_spans[i + 1] += writer->first_spans[i];
}

// Shares the total among the spans by their weights, so that the parts add up to it exactly.
static void share(int64_t total, const struct span *spans, size_t count, int64_t *parts)
{
	unsigned __int128 all = 0, so_far = 0;
	int64_t given = 0;
	int shift = 0;

	for (size_t i = 0; i < count; i++)
		all += spans[i].weight ?: 1;
	while (all >> shift > INT64_MAX)
		shift++;
	for (size_t i = 0; i < count; i++) {
		so_far += spans[i].weight ?: 1;
		// As many events as spans are one in each, however long each one lasted.
		int64_t due = (uint64_t)total == count
				      ? given + 1
				      : (int64_t)(total * (__int128)(so_far >> shift) /
						  (__int128)(all >> shift));

		parts[i] = due - given;
		given = due;
	}
}

static void add_times(struct writer *writer, int64_t total, const struct span *spans, size_t count,
		      Otlp__Sample *out)
{
	bool has_lengths = false;
	size_t kept = 0;

	out->values = arena_alloc(&writer->arena, count * sizeof(*out->values));
	out->times_ns = arena_alloc(&writer->arena, count * sizeof(*out->times_ns));
	out->lengths_ms = arena_alloc(&writer->arena, count * sizeof(*out->lengths_ms));
	share(total, spans, count, out->values);
	for (size_t i = 0; i < count; i++) {
		if (!out->values[i])
			continue;
		out->values[kept] = out->values[i];
		// The profile starts within its first millisecond.
		out->times_ns[kept] =
			MAX((uint64_t)spans[i].start_ms * NS_PER_MS, writer->header.time_ns);
		out->lengths_ms[kept++] = spans[i].length_ms;
		has_lengths = has_lengths || spans[i].length_ms != 1;
	}
	out->n_values = out->n_times_ns = kept;
	out->n_lengths_ms = has_lengths && !writer->is_for_server ? kept : 0;
}

static void put_sample(struct writer *writer, uint32_t index, const int64_t *value)
{
	const struct otlp_labels *labels = otlp_labels_of(&writer->labeller, index);
	size_t first = writer->first_spans[index];
	size_t span_count = writer->first_spans[index + 1] - first;
	Otlp__Sample out = OTLP__SAMPLE__INIT;

	out.stack = otlp_put_stack(&writer->tables, profile_sample(writer->profile, index)->stack);
	out.attributes = (int32_t *)labels->attributes;
	out.n_attributes = labels->attribute_count;
	out.link = labels->link;
	out.values = (int64_t *)value;
	out.n_values = 1;
	if (span_count)
		add_times(writer, *value, writer->spans + first, span_count, &out);
	if (!span_count || !writer->is_for_server) {
		VEC_PUSH(&writer->written, keep(writer, &out, sizeof(out)));
		return;
	}
	size_t count = out.n_values;

	for (out.n_values = out.n_times_ns = 1; count--; out.values++, out.times_ns++)
		VEC_PUSH(&writer->written, keep(writer, &out, sizeof(out)));
}

static Otlp__ValueType *put_value_type(struct writer *writer, struct profile_value_type type)
{
	Otlp__ValueType out = OTLP__VALUE_TYPE__INIT;

	out.type = otlp_put_string(&writer->tables, profile_string(writer->profile, type.type));
	out.unit = otlp_put_string(&writer->tables, profile_string(writer->profile, type.unit));
	return keep(writer, &out, sizeof(out));
}

// With several events, the period is the timer's, which is that of CPU time if there is such a
// type.
static size_t find_timed_type(const struct profile *profile)
{
	size_t found = NO_TYPE;

	for (size_t i = 0; i < profile->sample_types.count; i++) {
		const struct profile_value_type *type = &profile->sample_types.items[i];

		if (type->unit != profile->period_type.unit)
			continue;
		if (!strcmp(profile_string(profile, type->type), "cpu"))
			return i;
		if (type->type == profile->period_type.type)
			found = i;
	}
	return found;
}

static bool counts_ticks(const struct writer *writer, size_t type)
{
	const struct profile *profile = writer->profile;

	return !strcmp(profile_string(profile, profile->sample_types.items[type].type), "samples");
}

// Servers multiply ticks by the period. Other events may count in the same type, so whether the
// period applies depends on the sample's `values`. They are null for a profile with no samples.
static bool has_period(const struct writer *writer, size_t type, const int64_t *values)
{
	size_t timed = writer->timed_type;

	return timed == NO_TYPE || type == timed ||
	       (counts_ticks(writer, type) && (!values || values[timed]));
}

// NULL if it has no samples, unless it `may_be_empty`.
static Otlp__Profile *put_profile(struct writer *writer, const struct sample_list *samples,
				  size_t type, bool with_period, bool may_be_empty)
{
	const struct profile *profile = writer->profile;
	Otlp__Profile out = writer->header;

	writer->written.count = 0;
	VEC_FOREACH(sample, samples) {
		const int64_t *values = profile_values(profile, *sample);

		if (values[type] && has_period(writer, type, values) == with_period)
			put_sample(writer, *sample, &values[type]);
	}
	if (!writer->written.count && !may_be_empty)
		return NULL;
	out.n_samples = writer->written.count;
	out.samples = keep(writer, writer->written.items, out.n_samples * sizeof(Otlp__Sample *));
	out.period_type = out.sample_type =
		put_value_type(writer, profile->sample_types.items[type]);
	out.period = 1;
	if (with_period) {
		out.period_type = put_value_type(
			writer, writer->timed_type == NO_TYPE
					? profile->period_type
					: profile->sample_types.items[writer->timed_type]);
		out.period = profile->period;
	}
	return keep(writer, &out, sizeof(out));
}

static void write_resource(struct writer *writer, uint32_t resource, struct buffer *out)
{
	AUTO_VEC VEC(Otlp__Profile *) profiles = { 0 };
	Otlp__Scope scope = OTLP__SCOPE__INIT;
	Otlp__ScopeProfiles in_scope = OTLP__SCOPE_PROFILES__INIT;
	Otlp__ResourceProfiles in_resource = OTLP__RESOURCE_PROFILES__INIT;
	Otlp__Request request = OTLP__REQUEST__INIT;

	// The first resource of a file has every sample type, which keeps them and their order.
	VEC_FOREACH(type, &writer->types) {
		const struct sample_list *samples = &writer->samples.items[resource];
		bool usual = has_period(writer, *type, NULL);
		Otlp__Profile *own = put_profile(writer, samples, *type, usual,
						 !resource && !writer->is_for_server);
		Otlp__Profile *of_other_events = put_profile(writer, samples, *type, !usual, false);

		if (own)
			VEC_PUSH(&profiles, own);
		if (of_other_events)
			VEC_PUSH(&profiles, of_other_events);
	}
	scope.name = otlp_bytes("sonde");
	scope.version = otlp_bytes(SONDE_VERSION);
	in_scope.scope = &scope;
	in_scope.profiles = profiles.items;
	in_scope.n_profiles = profiles.count;
	in_resource.schema_url = in_scope.schema_url = otlp_bytes(OTLP_SCHEMA_URL);
	in_resource.resource = otlp_entry(&writer->labeller.resources, resource);
	in_resource.scopes = (Otlp__ScopeProfiles *[]){ &in_scope };
	in_resource.n_scopes = 1;
	request.resources = (Otlp__ResourceProfiles *[]){ &in_resource };
	request.n_resources = 1;
	otlp_append_message(&request.base, out);
	arena_free(&writer->arena);
}

static void add_attribute(struct writer *writer, const char *key, Otlp__Value value,
			  const char *unit)
{
	writer->attributes[writer->header.n_attributes++] =
		otlp_put_attribute(&writer->tables, key, value, unit);
}

// A profile's range has to hold all of its times. In a sum of profiles with gaps between them, that
// is more than its duration.
static void set_range(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	const struct timeline *timeline = &profile->timeline;
	uint64_t start_ns = (uint64_t)MAX(profile->time_ns, 0);
	uint64_t duration_ns = (uint64_t)MAX(profile->duration_ns, 0);
	uint64_t end_ns = start_ns + duration_ns;

	if (timeline_exists(timeline)) {
		if (start_ns / NS_PER_MS != (uint64_t)timeline->start_ms)
			start_ns = (uint64_t)timeline->start_ms * NS_PER_MS;
		if (end_ns <= start_ns ||
		    (end_ns + NS_PER_MS - 1) / NS_PER_MS != (uint64_t)timeline->end_ms)
			end_ns = (uint64_t)timeline->end_ms * NS_PER_MS;
		add_attribute(writer, OTLP_RESOLUTION, otlp_number(timeline->resolution_ms), "ms");
	}
	writer->header.time_ns = start_ns;
	writer->header.duration_ns = end_ns - start_ns;
	if (writer->header.duration_ns != duration_ns)
		add_attribute(writer, OTLP_DURATION, otlp_number((int64_t)duration_ns), "ns");
}

static void make_header(struct writer *writer)
{
	AUTO_VEC VEC(const char *) comments = { 0 };

	otlp__profile__init(&writer->header);
	writer->header.attributes = writer->attributes;
	set_range(writer);
	VEC_FOREACH(comment, &writer->profile->comments)
		VEC_PUSH(&comments, profile_string(writer->profile, *comment));
	if (comments.count)
		add_attribute(writer, OTLP_COMMENTS,
			      otlp_list(comments.items, comments.count, &writer->arena), "");
}

// OTLP's default type is its first, and pprof's its last. So the order is turned round.
static int order_types(struct writer *writer, struct error *err)
{
	const struct profile *profile = writer->profile;
	size_t preferred = 0, found;
	int ret = sample_type_choose(profile, NULL, &preferred, err);

	VEC_PUSH(&writer->types, preferred);
	for (size_t type = profile->sample_types.count; !ret && type--;) {
		if (sample_type_find(profile, profile, type, &found) && found != type)
			return error_remedy(
				err,
				error_say(err, -EINVAL,
					  "OTLP cannot tell apart the two sample types '%s'",
					  profile_string(profile,
							 profile->sample_types.items[type].type)),
				"Write this profile as pprof.");
		if (type != preferred)
			VEC_PUSH(&writer->types, type);
	}
	return ret;
}

static bool has_value(const struct profile *profile, uint32_t sample)
{
	for (size_t type = 0; type < profile->sample_types.count; type++) {
		if (profile_values(profile, sample)[type])
			return true;
	}
	return false;
}

static void group_samples(struct writer *writer)
{
	for (uint32_t sample = 0; sample < profile_sample_count(writer->profile); sample++) {
		if (!has_value(writer->profile, sample))
			continue;
		uint32_t resource = otlp_labels_of(&writer->labeller, sample)->resource;

		if (resource == writer->samples.count)
			VEC_PUSH(&writer->samples, { 0 });
		VEC_PUSH(&writer->samples.items[resource], sample);
	}
	if (!writer->samples.count && !writer->is_for_server) {
		otlp_put_empty_resource(&writer->labeller);
		VEC_PUSH(&writer->samples, { 0 });
	}
}

static int write_request(const struct profile *profile, const struct label_pairs *fixed,
			 bool is_for_server, struct buffer *out, struct error *err)
{
	AUTO(writer_free) struct writer writer = { profile, .is_for_server = is_for_server };
	int ret = order_types(&writer, err);

	if (ret)
		return ret;
	otlp_tables_init(&writer.tables, profile);
	writer.labeller = (struct otlp_labeller){ &writer.tables, .fixed = fixed };
	writer.timed_type = find_timed_type(profile);
	index_spans(&writer);
	make_header(&writer);
	group_samples(&writer);
	for (uint32_t resource = 0; resource < writer.samples.count; resource++)
		write_resource(&writer, resource, out);
	if (writer.samples.count)
		otlp_tables_write(&writer.tables, out);
	return 0;
}

int otlp_write(const struct profile *profile, struct buffer *out, struct error *err)
{
	return write_request(profile, &(struct label_pairs){ 0 }, false, out, err);
}

int otlp_write_for_server(const struct profile *profile, const struct label_pairs *fixed,
			  struct buffer *out, struct error *err)
{
	return write_request(profile, fixed, true, out, err);
}
