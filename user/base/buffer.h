// Bytes being put together, and a bounds-checked cursor that takes bytes apart.
// Numbers are in the host's byte order.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"

struct buffer {
	uint8_t *items; // laid out as a VEC, so the VEC macros work on it
	size_t count;
	size_t capacity;
};

#define AUTO_BUFFER AUTO_VEC

static inline void buffer_put(struct buffer *buffer, const void *bytes, size_t size)
{
	VEC_APPEND(buffer, bytes, size);
}

static inline void buffer_put_u32(struct buffer *buffer, uint32_t value)
{
	buffer_put(buffer, &value, sizeof(value));
}

static inline void buffer_put_u64(struct buffer *buffer, uint64_t value)
{
	buffer_put(buffer, &value, sizeof(value));
}

// With its terminator.
static inline void buffer_put_string(struct buffer *buffer, const char *text)
{
	buffer_put(buffer, text, strlen(text) + 1);
}

// As UTF-8. A zero, or a number that is no character, becomes U+FFFD. iconv would load a module for
// this, which a worker may not.
static inline void buffer_put_character(struct buffer *buffer, uint32_t character)
{
	if (!character || character > 0x10ffff || (character >= 0xd800 && character <= 0xdfff))
		character = 0xfffd;
	int following = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
	uint32_t lead = following ? 0xff80U >> following : 0;

	VEC_PUSH(buffer, (uint8_t)(lead | character >> (6 * following)));
	while (following--)
		VEC_PUSH(buffer, (uint8_t)(0x80 | (character >> (6 * following) & 0x3f)));
}

// A read past the end sets `failed` for good, and gives zeros, "" or NULL.
struct cursor {
	const uint8_t *next;
	size_t left;
	bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
	return (struct cursor){ .next = bytes, .left = bytes ? size : 0 };
}

static inline const void *cursor_take(struct cursor *cursor, size_t size)
{
	const uint8_t *taken = cursor->next;

	if (cursor->failed || size > cursor->left) {
		cursor->failed = true;
		return NULL;
	}
	if (size) {
		cursor->next += size;
		cursor->left -= size;
	}
	return taken;
}

static inline void cursor_read(struct cursor *cursor, void *out, size_t size)
{
	const void *bytes = cursor_take(cursor, size);

	if (bytes)
		memcpy(out, bytes, size);
	else
		memset(out, 0, size);
}

#define CURSOR_READ(cursor, type)                                                                  \
	({                                                                                         \
		type read_;                                                                        \
		cursor_read(cursor, &read_, sizeof(read_));                                        \
		read_;                                                                             \
	})

// Points into the cursor's bytes.
static inline const char *cursor_string(struct cursor *cursor)
{
	const uint8_t *end = cursor->left ? memchr(cursor->next, 0, cursor->left) : NULL;
	const char *text = cursor_take(cursor, end ? (size_t)(end - cursor->next) + 1 : SIZE_MAX);

	return text ? text : "";
}

static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint8_t byte = CURSOR_READ(cursor, uint8_t);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte & 0x80)
			continue;
		if (is_signed && (byte & 0x40) && shift + 7 < 64)
			value |= UINT64_MAX << (shift + 7);
		return value;
	}
	cursor->failed = true;
	return 0;
}
