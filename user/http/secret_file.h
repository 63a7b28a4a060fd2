// Files of credentials. No message quotes what is in them.
#pragma once

#include "base/error.h"
#include "base/vec.h"

struct header_lines {
	char **items; // laid out as a VEC; each is "Name: value"
	size_t count;
	size_t capacity;
};

// Reads a file that holds one word, with or without a final newline. The caller frees the word.
int secret_read_token(const char *path, char **out, struct error *err);
// Reads "Name: value" lines, and skips blank ones and those that start with #. Replaces `out` only
// if the whole file is valid and has at least one header.
int secret_read_headers(const char *path, struct header_lines *out, struct error *err);
// False, and adds nothing, if the two make no valid header.
bool header_lines_add(struct header_lines *lines, const char *name, const char *value);
void header_lines_free(struct header_lines *lines);
// Overwrites with stars each word of a header's value that `text` repeats.
void header_lines_hide(const struct header_lines *lines, char *text);

void secret_warn_if_public(const char *path);
