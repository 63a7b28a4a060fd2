#include "format/otlp_source.h"

#include <inttypes.h>
#include <stdarg.h>

#include "format/arena_unpack.h"
#include "format/otlp_names.h"
#include "format/print.h"
#include "format/read_limits.h"

// Its items may all refer to one long string.
#define MAX_LIST_MIB 1

#define HAS_ENTRY(source, table, index)                                                            \
	has_entry(source, #table, (source)->dictionary->n_##table, index)
#define ENTRY(source, table, type, index)                                                          \
	otlp_unpack(source, &otlp__##type##__descriptor,                                           \
		    HAS_ENTRY(source, table, index) ? (source)->dictionary->table[index]           \
						    : (ProtobufCBinaryData){ 0 })

void otlp_fault(struct otlp_source *source, int code, const char *format, ...)
{
	char cause[256];
	va_list args;

	va_start(args, format);
	vsnprintf(cause, sizeof(cause), format, args);
	va_end(args);
	source->status = source->status ?: error_say(source->err, code, "it %s", cause);
}

const void *otlp_unpack(struct otlp_source *source, const ProtobufCMessageDescriptor *type,
			ProtobufCBinaryData bytes)
{
	struct arena *arena = &source->arena;
	void *message = source->status ? NULL : arena_unpack(arena, type, bytes.data, bytes.len);

	if (message)
		return message;
	if (arena->exceeded)
		otlp_fault(source, -EFBIG, "takes more than the limit of %zu MiB to decode",
			   MAX_DECODED_SIZE / MIB);
	otlp_fault(source, -EBADMSG,
		   "is damaged, cut short, or not of OTLP 1.10 or 1.11: its %s cannot be decoded",
		   type->short_name);
	// Nothing more is decoded, and the empty message must not fail.
	arena->limit = 0;
	return arena_unpack(arena, type, "", 0);
}

// Entry 0 may be left out, since it is empty.
static bool has_entry(struct otlp_source *source, const char *table, size_t count, int32_t index)
{
	if (index < 0 || (index && (size_t)index >= count))
		otlp_fault(source, -EBADMSG, "refers to entry %d of its %s, but has only %zu",
			   index, table, count);
	return index && !source->status;
}

// A zero byte would end the text; an invalid one gets replaced.
static uint32_t add_text(struct otlp_source *source, ProtobufCBinaryData bytes)
{
	AUTO_FREE char *text = mem_alloc(bytes.len + 1, 1);

	for (size_t i = 0; i < bytes.len; i++)
		text[i] = (char)(bytes.data[i] ?: 0xff);
	return profile_add_string(source->profile, text);
}

uint32_t otlp_get_string(struct otlp_source *source, int32_t index)
{
	if (!HAS_ENTRY(source, strings, index))
		return 0;
	if (!source->strings[index])
		source->strings[index] = add_text(source, source->dictionary->strings[index]) + 1;
	return source->strings[index] - 1;
}

uint32_t otlp_get_hex(struct otlp_source *source, ProtobufCBinaryData bytes)
{
	AUTO_FREE char *text = mem_alloc(2 * bytes.len + 1, 1);

	for (size_t i = 0; i < bytes.len; i++)
		snprintf(text + 2 * i, 3, "%02x", bytes.data[i]);
	return profile_add_string(source->profile, text);
}

static uint32_t scalar_text(struct otlp_source *source, const Otlp__Value *value)
{
	char text[32] = "";

	if (value->kind_case == OTLP__VALUE__KIND_TEXT)
		return add_text(source, value->text);
	if (value->kind_case == OTLP__VALUE__KIND_TEXT_INDEX)
		return otlp_get_string(source, value->text_index);
	if (value->kind_case == OTLP__VALUE__KIND_DATA)
		return otlp_get_hex(source, value->data);
	if (value->kind_case == OTLP__VALUE__KIND_FLAG)
		snprintf(text, sizeof(text), "%s", value->flag ? "true" : "false");
	if (value->kind_case == OTLP__VALUE__KIND_NUMBER)
		snprintf(text, sizeof(text), "%" PRId64, value->number);
	if (value->kind_case == OTLP__VALUE__KIND_REAL)
		snprintf(text, sizeof(text), "%.15g", value->real);
	return profile_add_string(source->profile, text);
}

static size_t item_count(const Otlp__Value *value)
{
	return value && value->kind_case == OTLP__VALUE__KIND_LIST ? value->list->n_items : 0;
}

static uint32_t item_text(struct otlp_source *source, const Otlp__Value *list, size_t index)
{
	return scalar_text(source,
			   otlp_unpack(source, &otlp__value__descriptor, list->list->items[index]));
}

static uint32_t list_text(struct otlp_source *source, const Otlp__Value *list)
{
	AUTO_BUFFER struct buffer text = { 0 };

	for (size_t i = 0; i < item_count(list) && !source->status; i++) {
		print_text(&text, i ? "," : "");
		print_text(&text, profile_string(source->profile, item_text(source, list, i)));
		if (text.count > MAX_LIST_MIB * MIB)
			otlp_fault(source, -EFBIG, "has a list longer than the limit of %d MiB",
				   MAX_LIST_MIB);
	}
	// This counts the text against the limit.
	if (!arena_alloc(&source->arena, text.count))
		otlp_fault(source, -EFBIG, "has lists longer than the limit of %zu MiB in all",
			   MAX_DECODED_SIZE / MIB);
	buffer_put_string(&text, "");
	return profile_add_string(source->profile, (const char *)text.items);
}

static struct profile_label make_label(struct otlp_source *source, uint32_t key,
				       const Otlp__Value *value, uint32_t unit)
{
	if (value && value->kind_case == OTLP__VALUE__KIND_NUMBER)
		return (struct profile_label){ key, .number = value->number, unit, true };
	if (item_count(value))
		return (struct profile_label){ key, .text = list_text(source, value) };
	return (struct profile_label){ key, .text = value ? scalar_text(source, value) : 0 };
}

struct profile_label otlp_get_attribute(struct otlp_source *source, int32_t index)
{
	if (!HAS_ENTRY(source, attributes, index))
		return (struct profile_label){ 0 };
	if (!source->attributes[index].key) {
		const Otlp__Attribute *in = ENTRY(source, attributes, attribute, index);
		uint32_t key = otlp_get_string(source, in->key);

		if (key)
			source->attributes[index] = make_label(source, key, in->value,
							       otlp_get_string(source, in->unit));
	}
	return source->attributes[index];
}

struct profile_label otlp_get_pair(struct otlp_source *source, const Otlp__KeyValue *pair)
{
	uint32_t key = pair->key.len ? add_text(source, pair->key)
				     : otlp_get_string(source, pair->key_index);

	return key ? make_label(source, key, pair->value, 0) : (struct profile_label){ 0 };
}

void otlp_get_comments(struct otlp_source *source, int32_t index)
{
	const Otlp__Attribute *in = ENTRY(source, attributes, attribute, index);

	for (size_t i = 0; i < item_count(in->value) && !source->status; i++)
		VEC_PUSH(&source->profile->comments, item_text(source, in->value, i));
}

const Otlp__Link *otlp_get_link(struct otlp_source *source, int32_t index)
{
	return ENTRY(source, links, link, index);
}

static uint32_t get_mapping(struct otlp_source *source, int32_t index)
{
	if (!HAS_ENTRY(source, mappings, index))
		return NO_MAPPING;
	if (source->mappings[index])
		return source->mappings[index] - 1;

	const Otlp__Mapping *in = ENTRY(source, mappings, mapping, index);
	struct profile_mapping out = { in->start, in->limit, in->file_offset,
				       .path = otlp_get_string(source, in->path) };

	for (size_t i = 0; i < in->n_attributes; i++) {
		struct profile_label label = otlp_get_attribute(source, in->attributes[i]);
		const char *key = profile_string(source->profile, label.key);
		bool is_true = !strcmp(profile_string(source->profile, label.text), "true");

		if (!strcmp(key, OTLP_BUILD_ID))
			out.build_id = label.text;
		out.has_functions |= is_true && !strcmp(key, OTLP_HAS_FUNCTIONS);
		out.has_filenames |= is_true && !strcmp(key, OTLP_HAS_FILENAMES);
		out.has_line_numbers |= is_true && !strcmp(key, OTLP_HAS_LINE_NUMBERS);
		out.has_inline_frames |= is_true && !strcmp(key, OTLP_HAS_INLINE_FRAMES);
	}
	source->mappings[index] = profile_add_mapping(source->profile, &out) + 1;
	return source->mappings[index] - 1;
}

static uint32_t line_or_zero(int64_t line)
{
	return line == (uint32_t)line ? (uint32_t)line : 0;
}

static uint32_t get_function(struct otlp_source *source, int32_t index)
{
	uint32_t *known = &source->functions[HAS_ENTRY(source, functions, index) ? index : 0];

	if (!*known) {
		const Otlp__Function *in = ENTRY(source, functions, function, index);
		struct profile_function out = { .start_line = line_or_zero(in->start_line) };

		out.name = otlp_get_string(source, in->name);
		out.system_name = otlp_get_string(source, in->system_name);
		out.filename = otlp_get_string(source, in->filename);
		*known = profile_add_function(source->profile, &out) + 1;
	}
	return *known - 1;
}

static uint32_t get_location(struct otlp_source *source, int32_t index)
{
	uint32_t *known = &source->locations[HAS_ENTRY(source, locations, index) ? index : 0];

	if (*known)
		return *known - 1;

	const Otlp__Location *in = ENTRY(source, locations, location, index);
	AUTO_FREE struct profile_line *lines = mem_alloc(in->n_lines, sizeof(*lines));
	uint32_t location = profile_add_location(source->profile, get_mapping(source, in->mapping),
						 in->address);

	for (size_t i = 0; i < in->n_lines; i++)
		lines[i] = (struct profile_line){ get_function(source, in->lines[i]->function),
						  line_or_zero(in->lines[i]->line) };
	profile_set_lines(source->profile, location, lines, in->n_lines);
	*known = location + 1;
	return location;
}

uint32_t otlp_get_stack(struct otlp_source *source, int32_t index)
{
	uint32_t *known = &source->stacks[HAS_ENTRY(source, stacks, index) ? index : 0];

	if (*known)
		return *known - 1;

	const Otlp__Stack *in = ENTRY(source, stacks, stack, index);
	AUTO_FREE uint32_t *locations = mem_alloc(in->n_locations, sizeof(*locations));
	size_t depth = 0, line_count;

	for (size_t i = 0; i < in->n_locations; i++) {
		locations[i] = get_location(source, in->locations[i]);
		profile_lines(source->profile, locations[i], &line_count);
		depth += MAX(line_count, 1);
	}
	if (depth > MAX_STACK_DEPTH)
		otlp_fault(source, -EFBIG, "has a stack of %zu frames, more than the limit of %d",
			   depth, MAX_STACK_DEPTH);
	*known = profile_add_stack(source->profile, locations, in->n_locations) + 1;
	while (source->depths.count < *known)
		VEC_PUSH(&source->depths, 0);
	source->depths.items[*known - 1] = depth;
	return *known - 1;
}

int otlp_source_open(struct otlp_source *source, const void *bytes, size_t size, struct error *err)
{
	*source = (struct otlp_source){ .profile = profile_create(),
					.arena.limit = MAX_DECODED_SIZE,
					.err = err };
	source->request = otlp_unpack(source, &otlp__request__descriptor,
				      (ProtobufCBinaryData){ size, (uint8_t *)bytes });
	const Otlp__Dictionary *tables = source->dictionary = source->request->dictionary;

	if (!tables || !tables->n_strings || tables->strings[0].len) {
		otlp_fault(source, -EBADMSG,
			   "is cut short, or not of OTLP 1.10 or 1.11: it has no dictionary with "
			   "the empty string");
		return source->status;
	}
	source->strings = mem_alloc(tables->n_strings, sizeof(uint32_t));
	source->mappings = mem_alloc(tables->n_mappings, sizeof(uint32_t));
	source->functions = mem_alloc(tables->n_functions + 1, sizeof(uint32_t));
	source->locations = mem_alloc(tables->n_locations + 1, sizeof(uint32_t));
	source->stacks = mem_alloc(tables->n_stacks + 1, sizeof(uint32_t));
	source->attributes = mem_alloc(tables->n_attributes, sizeof(struct profile_label));
	// The first mapping is taken for the main binary.
	if (tables->n_mappings > 1)
		get_mapping(source, 1);
	return source->status;
}

void otlp_source_free(struct otlp_source *source)
{
	profile_destroy(source->profile);
	arena_free(&source->arena);
	free(source->strings);
	free(source->mappings);
	free(source->functions);
	free(source->locations);
	free(source->stacks);
	free(source->attributes);
	VEC_FREE(&source->depths);
}
