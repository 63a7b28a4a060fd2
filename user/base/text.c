#include "base/text.h"

#include <stdint.h>
#include <stdio.h>

#include "base/buffer.h"

// The length of the character at `text`, or 0 if it is not well-formed.
static size_t decode(const char *text, uint32_t *code)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const uint8_t *bytes = (const uint8_t *)text;

	*code = bytes[0];
	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return 0;

	size_t length = 2U + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);

	*code &= 0x7fU >> length;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (bytes[i] & 0x3fU);
	}
	bool surrogate = *code >= 0xd800 && *code < 0xe000;

	return *code < smallest[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

bool text_is_utf8(const char *text)
{
	uint32_t code;

	for (size_t length; *text; text += length) {
		length = decode(text, &code);
		if (!length)
			return false;
	}
	return true;
}

char *text_to_utf8(const char *text)
{
	struct buffer out = { 0 };
	uint32_t code;

	while (*text) {
		size_t length = decode(text, &code);

		if (length)
			buffer_put(&out, text, length);
		else
			buffer_put(&out, "\xef\xbf\xbd", 3);
		text += length ? length : 1;
	}
	buffer_put_string(&out, "");
	return (char *)out.items;
}

static bool is_printable(uint32_t code)
{
	bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
	bool moves_text = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);

	return !control && !moves_text;
}

char *text_printable(const char *text)
{
	struct buffer out = { 0 };
	uint32_t code;

	while (*text) {
		size_t length = decode(text, &code);
		char escape[5];

		if (length && is_printable(code)) {
			buffer_put(&out, text, length);
			text += length;
		} else {
			snprintf(escape, sizeof(escape), "\\x%02x", (uint8_t)*text++);
			buffer_put(&out, escape, 4);
		}
	}
	buffer_put_string(&out, "");
	return (char *)out.items;
}

void text_shorten(char *text, size_t max_characters)
{
	size_t seen = 0;
	char *cut = text;

	for (char *next = text; *next; next++) {
		if ((*next & 0xc0) == 0x80)
			continue;
		if (seen + 3 == max_characters)
			cut = next;
		if (seen++ == max_characters) {
			memcpy(cut, "...", 4);
			return;
		}
	}
}

bool text_starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text);
	size_t suffix_length = strlen(suffix);

	return length >= suffix_length && !strcmp(text + length - suffix_length, suffix);
}

const char *text_basename(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

const char *text_path_within(const char *path, const char *folder)
{
	size_t length = strcmp(folder, "/") ? strlen(folder) : 0;

	if (strncmp(path, folder, length) != 0 || (path[length] && path[length] != '/'))
		return NULL;
	return path + length;
}
