#include "elf/go_table.h"

#include "base/buffer.h"
#include "base/hashmap.h"
#include "base/numbers.h"
#include "elf/go_module.h"
#include "elf/section.h"

// Which of a function's optional tables and data these are.
#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3

struct go_table {
	const struct elf_file *file;
	struct go_module module;
	bool has_start_lines; // from Go 1.20 on
	uint8_t instruction_size;
	size_t function_count;
	// Each runs to the end of the segment.
	struct section names, unit_files, paths, pc_values, functions;
	struct hashmap by_name; // before Go 1.20: a name's offset to its function's index, plus one
};

struct index_entry {
	uint32_t start; // from the module's text
	uint32_t record;
};

// How a function's record begins in every release.
struct record_head {
	uint32_t start;
	uint32_t name;
	uint32_t arguments_size;
	uint32_t defer_return;
	uint32_t frame_sizes;
	uint32_t files;
	uint32_t lines;
	uint32_t pcdata_count;
	uint32_t first_file;
};

struct record {
	struct record_head head;
	uint32_t start_line;
	uint8_t flags;
	uint8_t funcdata_count;
	struct cursor offsets; // of the pcdata, then of the funcdata
};

struct inlined_call {
	uint32_t name;
	uint32_t call_offset; // an instruction that stands for the call, from the function's start
	uint32_t start_line;
};

static struct cursor cursor_at(const struct section *section, uint64_t offset)
{
	struct cursor cursor = cursor_over(section->bytes, section->size);

	cursor_take(&cursor, offset);
	return cursor;
}

static uint64_t read_word(struct cursor *cursor, uint8_t size)
{
	return size == 8 ? CURSOR_READ(cursor, uint64_t) : CURSOR_READ(cursor, uint32_t);
}

struct go_table *go_table_create(const struct elf_file *file)
{
	struct go_table table = { .file = file };
	struct section *parts[] = { &table.names, &table.unit_files, &table.paths, &table.pc_values,
				    &table.functions };
	struct section whole = { 0 };

	if (!go_module_find(file, &table.module))
		return NULL;
	whole.bytes = elf_file_bytes_at(file, table.module.table, &whole.size);
	struct cursor header = cursor_at(&whole, 0);

	table.has_start_lines = CURSOR_READ(&header, uint32_t) != GO_1_18_MAGIC;
	cursor_take(&header, 2);
	table.instruction_size = CURSOR_READ(&header, uint8_t);
	uint8_t word_size = CURSOR_READ(&header, uint8_t);

	table.function_count = read_word(&header, word_size);
	cursor_take(&header, 2 * (size_t)word_size); // the number of files, and the text's start
	for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
		struct cursor part = cursor_at(&whole, read_word(&header, word_size));

		if (part.failed || header.failed)
			return NULL;
		*parts[i] = (struct section){ .bytes = part.next, .size = part.left };
	}
	// The index has one more entry, for the end of the last function.
	if (table.function_count >= table.functions.size / sizeof(struct index_entry))
		return NULL;
	return mem_copy(&table, sizeof(table));
}

void go_table_destroy(struct go_table *table)
{
	if (table)
		hashmap_free(&table->by_name);
	free(table);
}

static struct index_entry index_at(const struct go_table *table, size_t index)
{
	struct index_entry entry;

	memcpy(&entry, table->functions.bytes + index * sizeof(entry), sizeof(entry));
	return entry;
}

// All zeros if it is out of bounds.
static struct record read_record(const struct go_table *table, uint32_t offset)
{
	struct cursor cursor = cursor_at(&table->functions, offset);
	struct record record = { .head = CURSOR_READ(&cursor, struct record_head) };

	record.start_line = table->has_start_lines ? CURSOR_READ(&cursor, uint32_t) : 0;
	cursor_take(&cursor, 1); // its id, whose meaning changes from one release to the next
	record.flags = CURSOR_READ(&cursor, uint8_t);
	cursor_take(&cursor, 1);
	record.funcdata_count = CURSOR_READ(&cursor, uint8_t);
	record.offsets = cursor;
	return record;
}

bool go_table_find(const struct go_table *table, uint64_t elf_addr, struct go_function *out)
{
	uint64_t offset = elf_addr - table->module.text;
	size_t low = 0;

	for (size_t high = table->function_count + 1; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (index_at(table, middle).start <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low || low > table->function_count)
		return false;
	struct index_entry entry = index_at(table, low - 1);
	struct record record = read_record(table, entry.record);

	*out = (struct go_function){
		.start = table->module.text + entry.start,
		.end = table->module.text + index_at(table, low).start,
		.name = section_string(&table->names, record.head.name),
		.flags = record.flags,
		.record = entry.record,
	};
	// Go's linker lists the C that it links too, but with no tables.
	return out->name && record.head.lines;
}

// A table is a run of changes: to the value, then to the offset up to which that value holds.
// Returns -1 if there is no value for `offset`, which counts from the function's start.
static int32_t find_value(const struct go_table *table, uint32_t values, uint64_t offset,
			  uint64_t *until)
{
	struct cursor cursor = cursor_at(&table->pc_values, values);
	uint32_t value = UINT32_MAX;

	for (uint64_t end = 0; values;) {
		uint32_t change = (uint32_t)cursor_leb128(&cursor, false);

		if (cursor.failed || (!change && end))
			break;
		value += change & 1 ? ~(change >> 1) : change >> 1;
		end += cursor_leb128(&cursor, false) * table->instruction_size;
		if (offset < end) {
			if (until)
				*until = end;
			return (int32_t)value;
		}
	}
	return -1;
}

bool go_table_frame_size(const struct go_table *table, const struct go_function *function,
			 uint64_t elf_addr, int32_t *bytes, uint64_t *same_until)
{
	uint64_t until = 0;

	*bytes = find_value(table, read_record(table, function->record).head.frame_sizes,
			    elf_addr - function->start, &until);
	*same_until = function->start + until;
	return *bytes >= 0;
}

static uint32_t offset_at(struct cursor offsets, uint64_t index)
{
	cursor_take(&offsets, index * sizeof(uint32_t));
	return CURSOR_READ(&offsets, uint32_t);
}

static const char *find_path(const struct go_table *table, const struct record *record,
			     uint64_t offset)
{
	int32_t file = find_value(table, record->head.files, offset, NULL);
	struct cursor files =
		cursor_at(&table->unit_files,
			  ((uint64_t)record->head.first_file + (uint32_t)file) * sizeof(uint32_t));
	uint32_t path = CURSOR_READ(&files, uint32_t);

	return file < 0 || files.failed ? NULL : section_string(&table->paths, path);
}

// False unless the instruction at `offset` is in an inlined call.
static bool find_call(const struct go_table *table, const struct record *record, uint64_t offset,
		      struct inlined_call *out)
{
	if (record->head.pcdata_count <= PCDATA_INLINE_INDEX ||
	    record->funcdata_count <= FUNCDATA_INLINE_TREE)
		return false;
	int32_t index =
		find_value(table, offset_at(record->offsets, PCDATA_INLINE_INDEX), offset, NULL);
	uint32_t tree = offset_at(record->offsets,
				  (uint64_t)record->head.pcdata_count + FUNCDATA_INLINE_TREE);
	size_t entry_size = table->has_start_lines ? 16 : 20;

	if (index < 0 || tree == UINT32_MAX)
		return false;
	struct cursor fields = elf_file_cursor_at(
		table->file, table->module.funcdata + tree + (uint32_t)index * entry_size);

	cursor_take(&fields, table->has_start_lines ? 4 : 12);
	out->name = CURSOR_READ(&fields, uint32_t);
	out->call_offset = CURSOR_READ(&fields, uint32_t);
	out->start_line = table->has_start_lines ? CURSOR_READ(&fields, uint32_t) : 0;
	return !fields.failed;
}

// Before Go 1.20 the nearest thing to a start line is that of a function's first instruction. An
// inlined function has one only if it also exists by itself.
static uint32_t first_line(struct go_table *table, uint32_t name)
{
	if (!table->by_name.count) {
		for (size_t i = 0; i < table->function_count; i++)
			hashmap_put(&table->by_name,
				    read_record(table, index_at(table, i).record).head.name,
				    (void *)(i + 1));
	}
	size_t place = (size_t)hashmap_get(&table->by_name, name);
	int32_t line =
		place ? find_value(table,
				   read_record(table, index_at(table, place - 1).record).head.lines,
				   0, NULL)
		      : 0;

	return line < 0 ? 0 : (uint32_t)line;
}

size_t go_table_frames(struct go_table *table, const struct go_function *function,
		       uint64_t elf_addr, struct go_frame *frames, size_t max_count)
{
	struct record record = read_record(table, function->record);
	uint64_t offset = elf_addr - function->start;
	size_t count = 0;

	for (bool is_inlined = true; is_inlined;) {
		int32_t line = find_value(table, record.head.lines, offset, NULL);
		struct inlined_call call;

		if (line < 0 && !count)
			return 0;
		is_inlined = count + 1 < max_count && find_call(table, &record, offset, &call) &&
			     section_string(&table->names, call.name);
		if (!is_inlined)
			call = (struct inlined_call){ record.head.name, 0, record.start_line };
		frames[count++] = (struct go_frame){
			.name = section_string(&table->names, call.name),
			.file = find_path(table, &record, offset),
			.line = line < 0 ? 0 : (uint32_t)line,
			.start_line = table->has_start_lines ? call.start_line
							     : first_line(table, call.name),
		};
		offset = call.call_offset;
	}
	return count;
}
