// A source file that a profile names. The name is untrusted, and may lead to anything.
#pragma once

#include "base/buffer.h"

// All zeros is an empty one.
struct source_file {
	char *path; // where it was found
	int64_t modified_ns;
	struct buffer bytes;
	VEC(const char *) lines;
};

// Tries each ending of `path` under each of `dirs`, the longest first, then `path` itself, then
// its endings under the current folder. Takes only a regular file of text.
bool source_file_find(struct source_file *file, const char *path, const char *const *dirs,
		      size_t dir_count);
// Printable, with tabs expanded; "" past the end. Lines count from 1. The caller frees it.
char *source_file_line(const struct source_file *file, uint64_t number);
void source_file_free(struct source_file *file);
