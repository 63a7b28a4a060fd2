#include "format/pprof.h"

#include <inttypes.h>
#include <stdarg.h>

#include "base/hashmap.h"
#include "format/pprof_timeline.h"
#include "format/pprof_unpack.h"

// After the first fault every look-up gives 0, and the entry being read is the last.
struct reader {
	const Pprof__Profile *message;
	struct profile *profile;
	struct arena arena;
	VEC(uint32_t) strings;
	// From an id in the file to a pointer to the model's index.
	struct hashmap mappings;
	struct hashmap functions;
	struct hashmap locations;
	VEC(uint32_t) samples; // the index of each that has been read
	VEC(uint32_t) stack;
	VEC(struct profile_line) lines;
	VEC(struct profile_label) labels;
	size_t frames; // in all stacks so far

	const char *part; // with `position`, the entry being read
	size_t position;
	int status;
	struct error *err;
};

// Visits the entries of a repeated field until one is at fault.
#define READ_EACH(reader, field, read_one)                                                         \
	for (size_t i_ = 0; i_ < (reader)->message->n_##field && !(reader)->status; i_++) {        \
		(reader)->part = #field;                                                           \
		(reader)->position = i_ + 1;                                                       \
		read_one(reader, (reader)->message->field[i_]);                                    \
	}

PRINTF_LIKE(3) static void fault(struct reader *reader, int code, const char *format, ...)
{
	char cause[256];
	va_list args;

	if (reader->status)
		return;
	va_start(args, format);
	vsnprintf(cause, sizeof(cause), format, args);
	va_end(args);
	if (reader->part)
		error_say(reader->err, code, "its %s number %zu %s", reader->part, reader->position,
			  cause);
	else
		error_say(reader->err, code, "it %s", cause);
	reader->status = code;
}

static uint32_t find_string(struct reader *reader, int64_t index)
{
	if (index >= 0 && (uint64_t)index < reader->strings.count)
		return reader->strings.items[index];
	fault(reader, -EBADMSG, "refers to string %" PRId64 ", but there are only %zu strings",
	      index, reader->strings.count);
	return 0;
}

static uint32_t find_id(struct reader *reader, const struct hashmap *ids, const char *kind,
			uint64_t id)
{
	const uint32_t *index = hashmap_get(ids, id);

	if (index)
		return *index;
	fault(reader, -EBADMSG, "refers to %s %" PRIu64 ", which is not in the file", kind, id);
	return 0;
}

static void define_id(struct reader *reader, struct hashmap *ids, uint64_t id, uint32_t index)
{
	uint32_t *stored = arena_alloc(&reader->arena, sizeof(*stored));

	*stored = index;
	if (!id)
		fault(reader, -EBADMSG, "has no id");
	else if (hashmap_put(ids, id, stored))
		fault(reader, -EBADMSG, "repeats the id %" PRIu64, id);
}

static bool depth_fits(struct reader *reader, size_t depth)
{
	if (depth > MAX_STACK_DEPTH)
		fault(reader, -EFBIG, "has %zu frames, more than the limit of %d", depth,
		      MAX_STACK_DEPTH);
	return !reader->status;
}

// Some profilers write -1 for a line that they do not know.
static uint32_t line_number(int64_t line)
{
	return line < 0 || line > UINT32_MAX ? 0 : (uint32_t)line;
}

static void read_string(struct reader *reader, ProtobufCBinaryData bytes)
{
	AUTO_FREE uint8_t *text = mem_alloc(bytes.len + 1, 1);

	// A zero byte would end the text; an invalid one gets replaced.
	for (size_t i = 0; i < bytes.len; i++)
		text[i] = bytes.data[i] ? bytes.data[i] : 0xff;
	VEC_PUSH(&reader->strings, profile_add_string(reader->profile, (const char *)text));
}

static struct profile_value_type value_type(struct reader *reader, const Pprof__ValueType *in)
{
	return (struct profile_value_type){ find_string(reader, in->type),
					    find_string(reader, in->unit) };
}

static void read_sample_type(struct reader *reader, const Pprof__ValueType *in)
{
	VEC_PUSH(&reader->profile->sample_types, value_type(reader, in));
}

static void read_comment(struct reader *reader, int64_t string)
{
	VEC_PUSH(&reader->profile->comments, find_string(reader, string));
}

static void read_mapping(struct reader *reader, const Pprof__Mapping *in)
{
	struct profile_mapping mapping = {
		.start = in->memory_start,
		.limit = in->memory_limit,
		.file_offset = in->file_offset,
		.path = find_string(reader, in->filename),
		.build_id = find_string(reader, in->build_id),
		.has_functions = in->has_functions,
		.has_filenames = in->has_filenames,
		.has_line_numbers = in->has_line_numbers,
		.has_inline_frames = in->has_inline_frames,
	};

	define_id(reader, &reader->mappings, in->id,
		  profile_add_mapping(reader->profile, &mapping));
}

static void read_function(struct reader *reader, const Pprof__Function *in)
{
	struct profile_function function = {
		.name = find_string(reader, in->name),
		.system_name = find_string(reader, in->system_name),
		.filename = find_string(reader, in->filename),
		.start_line = line_number(in->start_line),
	};

	if (!function.system_name &&
	    pprof_would_shorten(profile_string(reader->profile, function.name)))
		function.system_name = function.name;
	define_id(reader, &reader->functions, in->id,
		  profile_add_function(reader->profile, &function));
}

static void read_location(struct reader *reader, const Pprof__Location *in)
{
	uint32_t mapping = NO_MAPPING;

	if (in->mapping_id)
		mapping = find_id(reader, &reader->mappings, "mapping", in->mapping_id);
	if (!depth_fits(reader, in->n_line))
		return;
	reader->lines.count = 0;
	for (size_t i = 0; i < in->n_line; i++) {
		uint64_t id = in->line[i]->function_id;

		VEC_PUSH(&reader->lines, { find_id(reader, &reader->functions, "function", id),
					   line_number(in->line[i]->line) });
	}
	uint32_t location = profile_add_location(reader->profile, mapping, in->address);

	profile_set_lines(reader->profile, location, reader->lines.items, reader->lines.count);
	define_id(reader, &reader->locations, in->id, location);
}

static struct profile_label label(struct reader *reader, const Pprof__Label *in)
{
	struct profile_label out = { .key = find_string(reader, in->key) };

	if (in->str) {
		out.text = find_string(reader, in->str);
	} else if (in->num || in->num_unit) {
		out.is_number = true;
		out.number = in->num;
		out.unit = find_string(reader, in->num_unit);
	}
	return out;
}

// A location can hold many frames, so a small file can describe enormous stacks.
static void count_frames(struct reader *reader)
{
	size_t depth = 0;

	VEC_FOREACH(location, &reader->stack) {
		size_t count;

		profile_lines(reader->profile, *location, &count);
		depth += MAX(count, 1);
	}
	reader->frames += depth;
	if (depth_fits(reader, depth) && reader->frames > MAX_TOTAL_FRAMES)
		fault(reader, -EFBIG,
		      "brings the frames of all stacks to more than the limit of %d",
		      MAX_TOTAL_FRAMES);
}

static void read_sample(struct reader *reader, const Pprof__Sample *in)
{
	struct profile *profile = reader->profile;

	if (in->n_value != profile->sample_types.count)
		fault(reader, -EBADMSG, "has %zu values for %zu sample types", in->n_value,
		      profile->sample_types.count);
	if (!depth_fits(reader, in->n_location_id))
		return;
	reader->stack.count = 0;
	for (size_t i = 0; i < in->n_location_id; i++)
		VEC_PUSH(&reader->stack,
			 find_id(reader, &reader->locations, "location", in->location_id[i]));
	if (reader->status)
		return;
	count_frames(reader);
	reader->labels.count = 0;
	for (size_t i = 0; i < in->n_label; i++)
		VEC_PUSH(&reader->labels, label(reader, in->label[i]));

	struct profile_sample sample = {
		.stack = profile_add_stack(profile, reader->stack.items, reader->stack.count),
		.labels = profile_add_labels(profile, reader->labels.items, reader->labels.count),
	};

	VEC_PUSH(&reader->samples, profile_add_sample(profile, sample, in->value));
}

static void read_samples(struct reader *reader, struct pprof_file *file)
{
	const Pprof__Sample *sample;

	reader->part = "sample";
	for (reader->position = 1; !reader->status; reader->position++) {
		reader->status = pprof_unpack_sample(file, &sample, reader->err);
		if (!sample)
			break;
		read_sample(reader, sample);
	}
}

static void read_header(struct reader *reader)
{
	const Pprof__Profile *in = reader->message;
	struct profile *profile = reader->profile;

	reader->part = NULL;
	if (!in->n_sample_type)
		fault(reader, -EBADMSG, "has no sample types");
	if (in->n_sample_type > MAX_SAMPLE_TYPES)
		fault(reader, -EFBIG, "has more sample types than the limit of %d",
		      MAX_SAMPLE_TYPES);
	if (in->period_type)
		profile->period_type = value_type(reader, in->period_type);
	profile->default_sample_type = find_string(reader, in->default_sample_type);
	profile->period = in->period;
	profile->time_ns = in->time_nanos;
	profile->duration_ns = in->duration_nanos;
}

static void reader_free(struct reader *reader)
{
	profile_destroy(reader->profile);
	arena_free(&reader->arena);
	hashmap_free(&reader->mappings);
	hashmap_free(&reader->functions);
	hashmap_free(&reader->locations);
	VEC_FREE(&reader->strings);
	VEC_FREE(&reader->samples);
	VEC_FREE(&reader->stack);
	VEC_FREE(&reader->lines);
	VEC_FREE(&reader->labels);
}

int pprof_read(const void *bytes, size_t size, struct profile **out, struct error *err)
{
	AUTO(pprof_file_free) struct pprof_file file = { .arena.limit = MAX_DECODED_SIZE };
	int ret = pprof_unpack(bytes, size, &file, err);

	if (ret)
		return ret;
	const Pprof__Profile *message = file.message;
	struct reader reader = { .message = message, .profile = profile_create(), .err = err };

	READ_EACH(&reader, string_table, read_string);
	read_header(&reader);
	READ_EACH(&reader, sample_type, read_sample_type);
	READ_EACH(&reader, comment, read_comment);
	READ_EACH(&reader, mapping, read_mapping);
	READ_EACH(&reader, function, read_function);
	READ_EACH(&reader, location, read_location);
	read_samples(&reader, &file);
	if (!reader.status && message->timeline)
		reader.status = pprof_timeline_read(message->timeline, reader.samples.items,
						    reader.samples.count, reader.profile, err);
	if (!reader.status)
		*out = TAKE(reader.profile);
	reader_free(&reader);
	return reader.status;
}
