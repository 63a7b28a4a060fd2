// A source file that a profile names. The name is untrusted, and may lead to anything.
#pragma once

#include "base/buffer.h"

// A longer run of lines with no samples is left out, but for its ends.
#define LONGEST_QUIET_RUN 20
#define CONTEXT_LINES 3

// All zeros is an empty one.
struct source_file {
	char *path; // where it was found
	int64_t modified_ns;
	bool is_public; // every user may read it
	struct buffer bytes;
	VEC(const char *) lines;
};

// Tries each ending of `path` under each of `dirs`, the longest first, then `path` itself, then
// its endings under the current folder. Takes only a regular file of text.
bool source_file_find(struct source_file *file, const char *path, const char *const *dirs,
		      size_t dir_count);
// Whether it has changed since the end of a profile, which may have no time.
bool source_file_is_newer(const struct source_file *file, int64_t time_ns, int64_t duration_ns);
// Printable, with tabs expanded; "" past the end. Lines count from 1. The caller frees it.
char *source_file_line(const struct source_file *file, uint64_t number);
void source_file_free(struct source_file *file);
