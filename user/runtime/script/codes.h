// What names an interpreter's code, put together from the pieces that were read of it.
#pragma once

#include "base/buffer.h"
#include "base/hashmap.h"
#include "runtime/script/records.h"

// All of it is untrusted.
struct script_code {
	struct script_header header;
	uint8_t whole_parts; // a bit for each
	uint8_t character_bytes[SCRIPT_PART_COUNT];
	struct buffer parts[SCRIPT_PART_COUNT];
};

// All zeros is an empty one.
struct script_codes {
	struct hashmap recent; // by id
	struct hashmap older;
	size_t recent_bytes;
};

void script_codes_free(struct script_codes *codes);

// `bytes` are script_piece_bytes() of them.
void script_codes_add(struct script_codes *codes, const struct script_piece *piece,
		      const uint8_t *bytes);
bool script_codes_have_recent(const struct script_codes *codes, __u64 code_id);
// NULL unless all its parts are there.
const struct script_code *script_codes_find(const struct script_codes *codes, __u64 code_id);
// Forgets those that have not been added since the last call.
void script_codes_age(struct script_codes *codes);

// "" for a part that the code lacks. The caller frees it.
char *script_code_text(const struct script_code *code, enum script_part part);
// Its name, after its owner and the separator if it has one. The caller frees it.
char *script_code_qualify(const struct script_code *code, const char *separator, const char *name);
