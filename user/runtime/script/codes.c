#include "runtime/script/codes.h"

#include "base/scope.h"

// Of the bookkeeping for one piece of code.
#define CODE_OVERHEAD_BYTES 256

static void free_all(struct hashmap *codes)
{
	HASHMAP_FOREACH(entry, codes) {
		struct script_code *code = entry->value;

		for (int part = 0; part < SCRIPT_PART_COUNT; part++)
			VEC_FREE(&code->parts[part]);
		free(code);
	}
	hashmap_free(codes);
}

void script_codes_free(struct script_codes *codes)
{
	free_all(&codes->recent);
	free_all(&codes->older);
}

void script_codes_age(struct script_codes *codes)
{
	free_all(&codes->older);
	*codes = (struct script_codes){ .older = codes->recent };
}

void script_codes_add(struct script_codes *codes, const struct script_piece *piece,
		      const uint8_t *bytes)
{
	struct script_code *code = hashmap_get(&codes->recent, piece->code.code_id);

	if (piece->part >= SCRIPT_PART_COUNT || piece->offset > piece->part_bytes)
		return;
	if (!code) {
		code = NEW(struct script_code);
		code->header = piece->code;
		hashmap_put(&codes->recent, piece->code.code_id, code);
		codes->recent_bytes += CODE_OVERHEAD_BYTES;
	}
	struct buffer *part = &code->parts[piece->part];

	// Two CPUs may send the same code at once.
	if ((code->whole_parts & 1 << piece->part) || piece->offset != part->count)
		return;
	buffer_put(part, bytes, script_piece_bytes(piece));
	code->character_bytes[piece->part] = piece->character_bytes;
	code->whole_parts |= (part->count == piece->part_bytes) << piece->part;
	codes->recent_bytes += script_piece_bytes(piece);
}

static const struct script_code *find_in(const struct hashmap *codes, __u64 code_id)
{
	const struct script_code *code = hashmap_get(codes, code_id);

	return code && !(code->header.parts & ~code->whole_parts) ? code : NULL;
}

bool script_codes_have_recent(const struct script_codes *codes, __u64 code_id)
{
	return find_in(&codes->recent, code_id) != NULL;
}

const struct script_code *script_codes_find(const struct script_codes *codes, __u64 code_id)
{
	return find_in(&codes->recent, code_id) ?: find_in(&codes->older, code_id);
}

char *script_code_text(const struct script_code *code, enum script_part part)
{
	struct cursor characters = cursor_over(code->parts[part].items, code->parts[part].count);
	size_t width = code->character_bytes[part];
	struct buffer text = { 0 };

	if (!width)
		buffer_put(&text, characters.next, characters.left);
	while (width && width <= sizeof(uint32_t) && characters.left >= width) {
		uint32_t character = 0;

		cursor_read(&characters, &character, width);
		buffer_put_character(&text, character);
	}
	buffer_put_string(&text, "");
	return (char *)text.items;
}

char *script_code_qualify(const struct script_code *code, const char *separator, const char *name)
{
	AUTO_FREE char *owner = script_code_text(code, SCRIPT_OWNER);

	return *owner && *name ? mem_printf("%s%s%s", owner, separator, name) : mem_strdup(name);
}
