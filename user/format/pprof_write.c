#include "format/pprof.h"

#include "format/arena.h"
#include "format/gzip.h"
#include "format/load_summary.h"
#include "format/pprof_timeline.h"

struct label_list {
	Pprof__Label **labels;
	size_t count;
};

// Each array of ids goes by the model's index, and holds 0 for what has not been written.
struct writer {
	const struct profile *profile;
	struct arena arena;
	Pprof__Profile message;
	uint32_t *string_ids;
	uint32_t *mapping_ids;
	uint32_t *function_ids;
	uint32_t *location_ids;
	struct label_list *label_lists;
};

static void *zeroed(struct writer *writer, size_t count, size_t size)
{
	return memset(arena_alloc(&writer->arena, count * size), 0, count * size);
}

#define NEW_ARRAY(writer, type, count) ((type *)zeroed(writer, count, sizeof(type)))
#define NEW_MESSAGE(writer, type, init)                                                            \
	({                                                                                         \
		type *message_ = arena_alloc(&(writer)->arena, sizeof(type));                      \
		*message_ = (type)init;                                                            \
		message_;                                                                          \
	})

static int64_t put_string(struct writer *writer, uint32_t string)
{
	const struct pool *strings = &writer->profile->strings;

	if (string && !writer->string_ids[string]) {
		size_t id = writer->message.n_string_table++;

		writer->string_ids[string] = (uint32_t)id;
		writer->message.string_table[id].len = pool_size(strings, string);
		writer->message.string_table[id].data = (uint8_t *)pool_get(strings, string);
	}
	return writer->string_ids[string];
}

static Pprof__ValueType *put_value_type(struct writer *writer, struct profile_value_type type)
{
	Pprof__ValueType *out = NEW_MESSAGE(writer, Pprof__ValueType, PPROF__VALUE_TYPE__INIT);

	out->type = put_string(writer, type.type);
	out->unit = put_string(writer, type.unit);
	return out;
}

static uint64_t put_function(struct writer *writer, uint32_t index)
{
	if (writer->function_ids[index])
		return writer->function_ids[index];

	const struct profile_function *function = profile_function(writer->profile, index);
	Pprof__Function *out = NEW_MESSAGE(writer, Pprof__Function, PPROF__FUNCTION__INIT);

	writer->message.function[writer->message.n_function++] = out;
	out->id = writer->function_ids[index] = (uint32_t)writer->message.n_function;
	out->name = put_string(writer, function->name);
	if (function->system_name != function->name ||
	    !pprof_would_shorten(profile_string(writer->profile, function->name)))
		out->system_name = put_string(writer, function->system_name);
	out->filename = put_string(writer, function->filename);
	out->start_line = function->start_line;
	return out->id;
}

static uint64_t put_location(struct writer *writer, uint32_t index)
{
	if (writer->location_ids[index])
		return writer->location_ids[index];

	const struct profile_location *location = &writer->profile->locations.items[index];
	Pprof__Location *out = NEW_MESSAGE(writer, Pprof__Location, PPROF__LOCATION__INIT);
	const struct profile_line *lines = profile_lines(writer->profile, index, &out->n_line);

	writer->message.location[writer->message.n_location++] = out;
	out->id = writer->location_ids[index] = (uint32_t)writer->message.n_location;
	out->address = location->address;
	if (location->mapping != NO_MAPPING)
		out->mapping_id = writer->mapping_ids[location->mapping];
	out->line = NEW_ARRAY(writer, Pprof__Line *, out->n_line);
	for (size_t i = 0; i < out->n_line; i++) {
		out->line[i] = NEW_MESSAGE(writer, Pprof__Line, PPROF__LINE__INIT);
		out->line[i]->function_id = put_function(writer, lines[i].function);
		out->line[i]->line = lines[i].line;
	}
	return out->id;
}

static void put_mapping(struct writer *writer, uint32_t index)
{
	const struct profile_mapping *mapping = &writer->profile->mappings.items[index];
	Pprof__Mapping *out = NEW_MESSAGE(writer, Pprof__Mapping, PPROF__MAPPING__INIT);

	writer->message.mapping[writer->message.n_mapping++] = out;
	out->id = writer->mapping_ids[index] = (uint32_t)writer->message.n_mapping;
	out->memory_start = mapping->start;
	out->memory_limit = mapping->limit;
	out->file_offset = mapping->file_offset;
	out->filename = put_string(writer, mapping->path);
	out->build_id = put_string(writer, mapping->build_id);
	out->has_functions = mapping->has_functions;
	out->has_filenames = mapping->has_filenames;
	out->has_line_numbers = mapping->has_line_numbers;
	out->has_inline_frames = mapping->has_inline_frames;
}

// Mappings keep their order, so they cannot be numbered as samples come upon them.
static void put_mappings(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	bool *used = NEW_ARRAY(writer, bool, profile->mappings.count);

	for (uint32_t i = 0; i < profile_sample_count(profile); i++) {
		size_t depth;
		AUTO_FREE uint32_t *stack =
			profile_stack(profile, profile_sample(profile, i)->stack, &depth);

		for (size_t j = 0; j < depth; j++) {
			uint32_t mapping = profile->locations.items[stack[j]].mapping;

			if (mapping != NO_MAPPING)
				used[mapping] = true;
		}
	}
	for (uint32_t i = 0; i < profile->mappings.count; i++) {
		if (used[i] || i == 0)
			put_mapping(writer, i);
	}
}

static Pprof__Label *put_label(struct writer *writer, const struct profile_label *label)
{
	Pprof__Label *out = NEW_MESSAGE(writer, Pprof__Label, PPROF__LABEL__INIT);

	out->key = put_string(writer, label->key);
	if (!label->is_number) {
		out->str = put_string(writer, label->text);
		return out;
	}
	out->num = label->number;
	// Readers drop a 0 that has no unit. The key is the unit that they assume for other
	// numbers.
	out->num_unit = !label->number && !label->unit ? out->key : put_string(writer, label->unit);
	return out;
}

static struct label_list put_labels(struct writer *writer, uint32_t index)
{
	struct label_list *list = &writer->label_lists[index];

	if (!list->labels) {
		const struct profile_label *labels =
			profile_labels(writer->profile, index, &list->count);

		list->labels = NEW_ARRAY(writer, Pprof__Label *, list->count);
		for (size_t i = 0; i < list->count; i++)
			list->labels[i] = put_label(writer, &labels[i]);
	}
	return *list;
}

// Messages that follow each other are read as one.
static void append_message(const Pprof__Profile *message, struct buffer *out)
{
	pprof__profile__pack(message, VEC_GROW(out, pprof__profile__get_packed_size(message)));
}

// Each is packed by itself, since as messages their frames would take eight bytes each.
static void append_sample(struct writer *writer, uint32_t index, struct buffer *packed)
{
	const struct profile *profile = writer->profile;
	const struct profile_sample *sample = profile_sample(profile, index);
	Pprof__Profile message = PPROF__PROFILE__INIT;
	Pprof__Sample out = PPROF__SAMPLE__INIT;
	AUTO_FREE uint32_t *stack = profile_stack(profile, sample->stack, &out.n_location_id);
	AUTO_FREE uint64_t *ids = mem_resize(NULL, out.n_location_id, sizeof(*ids));
	struct label_list list = put_labels(writer, sample->labels);

	for (size_t i = 0; i < out.n_location_id; i++)
		ids[i] = put_location(writer, stack[i]);
	out.location_id = ids;
	out.n_value = profile->sample_types.count;
	out.value = (int64_t *)profile_values(profile, index);
	out.n_label = list.count;
	out.label = list.labels;
	message.n_sample = 1;
	message.sample = (Pprof__Sample *[]){ &out };
	append_message(&message, packed);
}

static void append_sample_types(struct writer *writer, struct buffer *packed)
{
	const struct profile *profile = writer->profile;
	Pprof__Profile message = PPROF__PROFILE__INIT;

	message.sample_type = NEW_ARRAY(writer, Pprof__ValueType *, profile->sample_types.count);
	VEC_FOREACH(type, &profile->sample_types)
		message.sample_type[message.n_sample_type++] = put_value_type(writer, *type);
	append_message(&message, packed);
}

static void put_header(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	Pprof__Profile *out = &writer->message;

	out->default_sample_type = put_string(writer, profile->default_sample_type);
	out->period_type = put_value_type(writer, profile->period_type);
	out->period = profile->period;
	out->time_nanos = profile->time_ns;
	out->duration_nanos = profile->duration_ns;
	out->comment = NEW_ARRAY(writer, int64_t, profile->comments.count);
	VEC_FOREACH(comment, &profile->comments)
		out->comment[out->n_comment++] = put_string(writer, *comment);
}

static void make_room(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	size_t string_count = pool_count(&profile->strings);
	size_t function_count = pool_count(&profile->functions);
	Pprof__Profile *out = &writer->message;

	writer->string_ids = NEW_ARRAY(writer, uint32_t, string_count);
	writer->mapping_ids = NEW_ARRAY(writer, uint32_t, profile->mappings.count);
	writer->function_ids = NEW_ARRAY(writer, uint32_t, function_count);
	writer->location_ids = NEW_ARRAY(writer, uint32_t, profile->locations.count);
	writer->label_lists =
		NEW_ARRAY(writer, struct label_list, pool_count(&profile->label_sets));
	out->string_table = NEW_ARRAY(writer, ProtobufCBinaryData, string_count);
	out->string_table[out->n_string_table++].data = (uint8_t *)"";
	out->mapping = NEW_ARRAY(writer, Pprof__Mapping *, profile->mappings.count);
	out->function = NEW_ARRAY(writer, Pprof__Function *, function_count);
	out->location = NEW_ARRAY(writer, Pprof__Location *, profile->locations.count);
}

static int write_profile(const struct profile *profile, bool with_times, struct buffer *out,
			 struct error *err)
{
	struct writer writer = { .profile = profile, .message = PPROF__PROFILE__INIT };
	AUTO_BUFFER struct buffer summary = { 0 };
	AUTO_BUFFER struct buffer packed = { 0 };

	make_room(&writer);
	append_sample_types(&writer, &packed);
	put_header(&writer);
	put_mappings(&writer);
	for (uint32_t i = 0; i < profile_sample_count(profile); i++)
		append_sample(&writer, i, &packed);
	if (with_times) {
		writer.message.timeline = pprof_timeline_write(profile, &writer.arena);
		load_summary_write(profile, &summary);
	}
	append_message(&writer.message, &packed);
	arena_free(&writer.arena);
	return gzip_compress(packed.items, packed.count, &summary, out, err);
}

int pprof_write(const struct profile *profile, struct buffer *out, struct error *err)
{
	return write_profile(profile, timeline_exists(&profile->timeline), out, err);
}

int pprof_write_untimed(const struct profile *profile, struct buffer *out, struct error *err)
{
	return write_profile(profile, false, out, err);
}
