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

// With pprof's meanings. Those from SHOW_FROM on take frames out of stacks: see profile/reshape.h.
enum pattern_use {
	FOCUS,
	IGNORE,
	SHOW_FROM,
	PRUNE_FROM,
	HIDE,
	SHOW,
	PATTERN_USES,
};

// All zeros keeps everything.
struct filter {
	struct patterns patterns[PATTERN_USES];
	bool folds_recursion;
	VEC(struct label_test) labels;
};

// Takes a POSIX extended expression. Fails with -EINVAL.
int patterns_add(struct patterns *patterns, const char *expression, struct error *err);
bool patterns_match(const struct patterns *patterns, const char *text);
void patterns_free(struct patterns *patterns);

// Takes KEY=VALUE. Fails with -EINVAL.
int filter_add_label(struct filter *filter, const char *assignment, struct error *err);
void filter_free(struct filter *filter);

// Remembers what each string of a profile matches. Set the first two, and zero the rest.
struct frame_matcher {
	const struct filter *filter;
	const struct profile *profile;
	uint8_t *by_string;
};

// A bit for each use whose patterns match that line of the location, which may have no lines. As in
// pprof, a frame matches by its function, its source file or its module.
uint32_t frame_matcher_match(struct frame_matcher *matcher, uint32_t location, size_t line);
void frame_matcher_free(struct frame_matcher *matcher);

// Keeps the samples that have, for each key, one of the values given for it. A cgroup stands for
// those below it too.
void filter_by_labels(const struct filter *filter, struct profile *profile);
// Keeps the samples that have a frame in focus, one to show from, and none to ignore.
// Returns what it has dropped, without stacks, or NULL if it has no such patterns. The caller owns
// that.
struct profile *filter_by_frames(const struct filter *filter, struct profile *profile);
