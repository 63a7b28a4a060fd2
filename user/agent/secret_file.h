// Files of credentials. No message quotes what is in them.
#pragma once

#include "base/error.h"
#include "base/vec.h"

struct header_lines {
	char **items; // laid out as a VEC; each is "Name: value"
	size_t count;
	size_t capacity;
};

// One word, with or without a line's end. The caller frees it.
int secret_read_token(const char *path, char **out, struct error *err);
// "Name: value" lines; blank ones and those that start with # are skipped. Replaces `out` only if
// the whole file is good, and has some.
int secret_read_headers(const char *path, struct header_lines *out, struct error *err);
void header_lines_free(struct header_lines *lines);
// Overwrites with stars each word of a header's value that `text` repeats.
void header_lines_hide(const struct header_lines *lines, char *text);

void secret_warn_if_public(const char *path);
