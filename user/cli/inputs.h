// Adds up files and the agent's folders, within a range of time.
#pragma once

#include "cli/time_arguments.h"
#include "profile/profile.h"

struct inputs {
	const char *const *paths;
	size_t count;
	struct time_option since;
	struct time_option until;
	bool are_runs;		   // each is cut by itself, and its samples get LABEL_RUN
	bool needs_only_functions; // so a sum may lack lines, times and process ids
};

struct loaded {
	struct profile *profile;
	const char *name;  // its path, or `title`
	char title[32];	   // of a sum: "3 files"
	int64_t origin_ms; // the start of the first input, from which times with a plus count
};

bool input_is_folder(const char *path);
// Fails only for bad usage.
int inputs_check(const struct inputs *inputs, struct error *err);
int inputs_load(const struct inputs *inputs, struct loaded *out, struct error *err);
