// Dropping the samples of a profile that the user does not ask about.
#pragma once

#include <regex.h>

#include "base/error.h"
#include "profile/profile.h"

struct label_test {
	char *key;
	const char *value; // in the memory of `key`
};

struct patterns {
	regex_t **items; // laid out as a VEC
	size_t count;
	size_t capacity;
};

// All zeros keeps everything.
struct filter {
	struct patterns focus;
	struct patterns ignore;
	VEC(struct label_test) labels;
};

// Takes a POSIX extended expression. Fails with -EINVAL.
int patterns_add(struct patterns *patterns, const char *expression, struct error *err);
bool patterns_match(const struct patterns *patterns, const char *text);
void patterns_free(struct patterns *patterns);

// Takes KEY=VALUE. Fails with -EINVAL.
int filter_add_label(struct filter *filter, const char *assignment, struct error *err);
void filter_free(struct filter *filter);

// Keeps the samples that have, for each key, one of the values given for it.
void filter_by_labels(const struct filter *filter, struct profile *profile);
// Keeps the samples that have a frame in focus and none to ignore. As in pprof, a frame matches
// by its function, its source file or its module.
// Returns what it has dropped, without stacks, or NULL if it has no patterns. The caller owns that.
struct profile *filter_by_frames(const struct filter *filter, struct profile *profile);
