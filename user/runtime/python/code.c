#include "runtime/python/code.h"

#include "base/buffer.h"
#include "base/scope.h"
#include "runtime/python/lines.h"

// Of a code object's bookkeeping.
#define CODE_OVERHEAD_BYTES 256

struct python_code {
	uint32_t first_line;
	uint16_t minor;
	struct code_part {
		struct buffer bytes;
		uint8_t character_bytes;
		bool is_whole;
	} parts[PYTHON_PART_COUNT];
};

static void free_all(struct hashmap *codes)
{
	HASHMAP_FOREACH(entry, codes) {
		struct python_code *code = entry->value;

		for (int part = 0; part < PYTHON_PART_COUNT; part++)
			VEC_FREE(&code->parts[part].bytes);
		free(code);
	}
	hashmap_free(codes);
}

void python_codes_free(struct python_codes *codes)
{
	free_all(&codes->recent);
	free_all(&codes->older);
}

void python_codes_age(struct python_codes *codes)
{
	free_all(&codes->older);
	*codes = (struct python_codes){ .older = codes->recent };
}

void python_codes_add(struct python_codes *codes, const struct python_piece *piece,
		      const uint8_t *bytes)
{
	struct python_code *code = hashmap_get(&codes->recent, piece->code_id);

	if (piece->part >= PYTHON_PART_COUNT || piece->offset > piece->part_bytes)
		return;
	if (!code) {
		code = NEW(struct python_code);
		code->first_line = piece->first_line;
		code->minor = piece->minor;
		hashmap_put(&codes->recent, piece->code_id, code);
		codes->recent_bytes += CODE_OVERHEAD_BYTES;
	}
	struct code_part *part = &code->parts[piece->part];

	// Two CPUs may send the same code at once.
	if (part->is_whole || piece->offset != part->bytes.count)
		return;
	buffer_put(&part->bytes, bytes, python_piece_bytes(piece));
	part->character_bytes = piece->character_bytes;
	part->is_whole = part->bytes.count == piece->part_bytes;
	codes->recent_bytes += python_piece_bytes(piece);
}

static const struct python_code *find_in(const struct hashmap *codes, __u64 code_id)
{
	const struct python_code *code = hashmap_get(codes, code_id);

	for (int part = 0; code && part < PYTHON_PART_COUNT; part++) {
		if (!code->parts[part].is_whole)
			return NULL;
	}
	return code;
}

bool python_codes_have(const struct python_codes *codes, __u64 code_id)
{
	return find_in(&codes->recent, code_id) != NULL;
}

static const struct python_code *code_of(const struct python_codes *codes, __u64 frame)
{
	__u64 id = python_frame_code_id(frame);

	return find_in(&codes->recent, id) ?: find_in(&codes->older, id);
}

bool python_codes_can_name(const struct python_codes *codes, __u64 frame)
{
	return code_of(codes, frame) != NULL;
}

// A string's characters all have the width of its widest.
static char *text_of(const struct code_part *part)
{
	struct cursor characters = cursor_over(part->bytes.items, part->bytes.count);
	size_t width = part->character_bytes;
	struct buffer text = { 0 };

	while (width && width <= sizeof(uint32_t) && characters.left >= width) {
		uint32_t character = 0;

		cursor_read(&characters, &character, width);
		buffer_put_character(&text, character);
	}
	buffer_put_string(&text, "");
	return (char *)text.items;
}

bool python_codes_name(const struct python_codes *codes, __u64 frame, struct names *names)
{
	const struct python_code *code = code_of(codes, frame);
	uint32_t position = python_frame_position(frame);

	if (!code)
		return false;
	const struct buffer *table = &code->parts[PYTHON_LINES].bytes;
	const struct python_lines lines = { code->minor, code->first_line, table->items,
					    table->count };
	AUTO_FREE char *name = text_of(&code->parts[PYTHON_NAME]);
	AUTO_FREE char *file = text_of(&code->parts[PYTHON_FILE]);
	const struct source_frame source = {
		.name = name,
		.system_name = name,
		.file = file,
		.line = position == PYTHON_POSITION_UNKNOWN ? 0
							    : python_lines_find(&lines, position),
		.start_line = code->first_line,
	};

	if (*name)
		names_add_address(names, &source, 1);
	return *name;
}
