// What names Python's code objects, put together from the pieces that were read of them.
#pragma once

#include "base/hashmap.h"
#include "runtime/python/records.h"
#include "symbolize/names.h"

// All zeros is an empty one.
struct python_codes {
	struct hashmap recent; // by id
	struct hashmap older;
	size_t recent_bytes;
};

void python_codes_free(struct python_codes *codes);

// The piece is untrusted. `bytes` are python_piece_bytes() of them.
void python_codes_add(struct python_codes *codes, const struct python_piece *piece,
		      const uint8_t *bytes);
bool python_codes_have(const struct python_codes *codes, __u64 code_id);
// Forgets those that have not been added since the last call.
void python_codes_age(struct python_codes *codes);

bool python_codes_can_name(const struct python_codes *codes, __u64 frame);
// Adds a Python frame to `names`, unless its code is not known.
bool python_codes_name(const struct python_codes *codes, __u64 frame, struct names *names);
