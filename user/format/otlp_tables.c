#include "format/otlp_tables.h"

#include "base/numbers.h"
#include "format/otlp_names.h"

// clang-format off
#define TABLES(each) \
	each(mappings) each(locations) each(functions) each(links) each(strings) each(attributes) \
	each(stacks)
// clang-format on

Otlp__Value otlp_text(const char *text)
{
	Otlp__Value value = OTLP__VALUE__INIT;

	value.kind_case = OTLP__VALUE__KIND_TEXT;
	value.text = otlp_bytes(text);
	return value;
}

Otlp__Value otlp_number(int64_t number)
{
	Otlp__Value value = OTLP__VALUE__INIT;

	value.kind_case = OTLP__VALUE__KIND_NUMBER;
	value.number = number;
	return value;
}

Otlp__Value otlp_true(void)
{
	Otlp__Value value = OTLP__VALUE__INIT;

	value.kind_case = OTLP__VALUE__KIND_FLAG;
	value.flag = true;
	return value;
}

Otlp__Value otlp_list(const char *const *texts, size_t count, struct arena *arena)
{
	Otlp__Value value = OTLP__VALUE__INIT;
	Otlp__List *list = arena_alloc(arena, sizeof(*list));

	otlp__list__init(list);
	list->n_items = count;
	list->items = arena_alloc(arena, count * sizeof(*list->items));
	for (size_t i = 0; i < count; i++) {
		Otlp__Value item = otlp_text(texts[i]);

		list->items[i].data = arena_alloc(arena, otlp__value__get_packed_size(&item));
		list->items[i].len = otlp__value__pack(&item, list->items[i].data);
	}
	value.kind_case = OTLP__VALUE__KIND_LIST;
	value.list = list;
	return value;
}

void otlp_append_message(const ProtobufCMessage *message, struct buffer *out)
{
	size_t size = protobuf_c_message_get_packed_size(message);

	if (size)
		protobuf_c_message_pack(message, VEC_GROW(out, size));
}

int32_t otlp_put_message(struct otlp_tables *tables, struct pool *table,
			 const ProtobufCMessage *message)
{
	struct buffer *bytes = &tables->scratch;

	bytes->count = 0;
	otlp_append_message(message, bytes);
	return (int32_t)pool_add(table, bytes->count ? (void *)bytes->items : "", bytes->count);
}

int32_t otlp_put_string(struct otlp_tables *tables, const char *text)
{
	return (int32_t)pool_add_string(&tables->strings, text);
}

static int32_t copy_string(struct otlp_tables *tables, uint32_t string)
{
	return otlp_put_string(tables, profile_string(tables->profile, string));
}

int32_t otlp_put_attribute(struct otlp_tables *tables, const char *key, Otlp__Value value,
			   const char *unit)
{
	Otlp__Attribute out = OTLP__ATTRIBUTE__INIT;

	out.key = otlp_put_string(tables, key);
	out.value = &value;
	out.unit = otlp_put_string(tables, unit);
	return otlp_put_message(tables, &tables->attributes, &out.base);
}

static int32_t put_mapping(struct otlp_tables *tables, uint32_t index)
{
	if (tables->mapping_indexes[index])
		return tables->mapping_indexes[index];

	const struct profile_mapping *mapping = &tables->profile->mappings.items[index];
	const char *flags[] = {
		mapping->has_functions ? OTLP_HAS_FUNCTIONS : NULL,
		mapping->has_filenames ? OTLP_HAS_FILENAMES : NULL,
		mapping->has_line_numbers ? OTLP_HAS_LINE_NUMBERS : NULL,
		mapping->has_inline_frames ? OTLP_HAS_INLINE_FRAMES : NULL,
	};
	int32_t attributes[1 + ARRAY_LEN(flags)];
	Otlp__Mapping out = OTLP__MAPPING__INIT;

	out.start = mapping->start;
	out.limit = mapping->limit;
	out.file_offset = mapping->file_offset;
	out.path = copy_string(tables, mapping->path);
	out.attributes = attributes;
	if (mapping->build_id)
		attributes[out.n_attributes++] = otlp_put_attribute(
			tables, OTLP_BUILD_ID,
			otlp_text(profile_string(tables->profile, mapping->build_id)), "");
	for (size_t i = 0; i < ARRAY_LEN(flags); i++) {
		if (flags[i])
			attributes[out.n_attributes++] =
				otlp_put_attribute(tables, flags[i], otlp_true(), "");
	}
	return tables->mapping_indexes[index] =
		       otlp_put_message(tables, &tables->mappings, &out.base);
}

static int32_t put_function(struct otlp_tables *tables, uint32_t index)
{
	const struct profile_function *function = profile_function(tables->profile, index);
	Otlp__Function out = OTLP__FUNCTION__INIT;

	out.name = copy_string(tables, function->name);
	out.system_name = copy_string(tables, function->system_name);
	out.filename = copy_string(tables, function->filename);
	out.start_line = function->start_line;
	return otlp_put_message(tables, &tables->functions, &out.base);
}

static const char *frame_type(const struct profile *profile,
			      const struct profile_location *location)
{
	static const char *const types[][2] = {
		{ KERNEL_MAPPING, "kernel" }, { "[python]", "cpython" }, { "[jvm]", "jvm" },
		{ "[node]", "v8js" },	      { "[ruby]", "ruby" },	 { "[php]", "php" },
		{ "[perl]", "perl" },
	};
	const char *path = profile_string(profile, profile->mappings.items[location->mapping].path);

	for (size_t i = 0; i < ARRAY_LEN(types); i++) {
		if (!strcmp(path, types[i][0]))
			return types[i][1];
	}
	return location->address >> 63 ? "kernel" : "native";
}

static int32_t put_location(struct otlp_tables *tables, uint32_t index)
{
	if (tables->location_indexes[index])
		return tables->location_indexes[index];

	const struct profile_location *location = &tables->profile->locations.items[index];
	Otlp__Location out = OTLP__LOCATION__INIT;
	const struct profile_line *from = profile_lines(tables->profile, index, &out.n_lines);
	AUTO_FREE Otlp__Line *lines = mem_alloc(out.n_lines, sizeof(*lines));
	AUTO_FREE Otlp__Line **pointers = mem_alloc(out.n_lines, sizeof(Otlp__Line *));
	int32_t type;

	for (size_t i = 0; i < out.n_lines; i++) {
		otlp__line__init(pointers[i] = &lines[i]);
		lines[i].function = put_function(tables, from[i].function);
		lines[i].line = from[i].line;
	}
	out.lines = pointers;
	out.address = location->address;
	if (location->mapping != NO_MAPPING) {
		out.mapping = put_mapping(tables, location->mapping);
		type = otlp_put_attribute(tables, OTLP_FRAME_TYPE,
					  otlp_text(frame_type(tables->profile, location)), "");
		out.attributes = &type;
		out.n_attributes = 1;
	}
	return tables->location_indexes[index] =
		       otlp_put_message(tables, &tables->locations, &out.base);
}

int32_t otlp_put_stack(struct otlp_tables *tables, uint32_t stack)
{
	if (tables->stack_indexes[stack])
		return tables->stack_indexes[stack];

	Otlp__Stack out = OTLP__STACK__INIT;
	AUTO_FREE uint32_t *from = profile_stack(tables->profile, stack, &out.n_locations);
	AUTO_FREE int32_t *locations = mem_alloc(out.n_locations, sizeof(*locations));

	for (size_t i = 0; i < out.n_locations; i++)
		locations[i] = put_location(tables, from[i]);
	out.locations = locations;
	return tables->stack_indexes[stack] = otlp_put_message(tables, &tables->stacks, &out.base);
}

static bool uses_main_mapping(const struct profile *profile)
{
	for (uint32_t i = 0; i < profile_sample_count(profile); i++) {
		size_t depth;
		AUTO_FREE uint32_t *stack =
			profile_stack(profile, profile_sample(profile, i)->stack, &depth);

		while (depth--) {
			if (!profile->locations.items[stack[depth]].mapping)
				return true;
		}
	}
	return false;
}

void otlp_tables_init(struct otlp_tables *tables, const struct profile *profile)
{
	*tables = (struct otlp_tables){
		.profile = profile,
		.mapping_indexes = mem_alloc(profile->mappings.count, sizeof(int32_t)),
		.location_indexes = mem_alloc(profile->locations.count, sizeof(int32_t)),
		.stack_indexes = mem_alloc(stack_set_id_limit(&profile->stacks), sizeof(int32_t)),
	};
#define ADD_EMPTY(table) pool_add(&tables->table, "", 0);
	TABLES(ADD_EMPTY)
	// The main binary stays the first mapping.
	if (uses_main_mapping(profile))
		put_mapping(tables, 0);
}

void otlp_tables_free(struct otlp_tables *tables)
{
#define FREE(table) pool_free(&tables->table);
	TABLES(FREE)
	free(tables->mapping_indexes);
	free(tables->location_indexes);
	free(tables->stack_indexes);
	VEC_FREE(&tables->scratch);
}

static ProtobufCBinaryData *entries_of(const struct pool *table, size_t *count, struct arena *arena)
{
	ProtobufCBinaryData *entries = arena_alloc(arena, pool_count(table) * sizeof(*entries));

	*count = pool_count(table);
	for (uint32_t i = 0; i < *count; i++)
		entries[i] = otlp_entry(table, i);
	return entries;
}

void otlp_tables_write(const struct otlp_tables *tables, struct buffer *out)
{
	AUTO(arena_free) struct arena arena = { 0 };
	Otlp__Dictionary dictionary = OTLP__DICTIONARY__INIT;
	Otlp__Request request = OTLP__REQUEST__INIT;

#define LIST(table) dictionary.table = entries_of(&tables->table, &dictionary.n_##table, &arena);
	TABLES(LIST)
	request.dictionary = &dictionary;
	otlp_append_message(&request.base, out);
}
