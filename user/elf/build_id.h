// Build IDs as text.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define MAX_BUILD_ID_BYTES 64
#define BUILD_ID_TEXT_SIZE (2 * MAX_BUILD_ID_BYTES + 1)

// In hexadecimal; "" for one that is too long.
static inline void build_id_format(const uint8_t *id, size_t size, char text[BUILD_ID_TEXT_SIZE])
{
	for (size_t i = 0; i < size && size <= MAX_BUILD_ID_BYTES; i++) {
		*text++ = "0123456789abcdef"[id[i] >> 4];
		*text++ = "0123456789abcdef"[id[i] & 15];
	}
	*text = '\0';
}
