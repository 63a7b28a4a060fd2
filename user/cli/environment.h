// Options that come from SONDE_* variables: --max-disk from SONDE_MAX_DISK.
#pragma once

#include <getopt.h>
#include <stdbool.h>

#include "base/error.h"
#include "base/vec.h"

struct environment_reader {
	// Of the option's `val`.
	bool (*is_wanted)(void *context, int option);
	bool (*is_list)(int option); // with commas between its values
	int (*take)(void *context, int option, const char *value, struct error *err);
	void *context;
	VEC(char *) copies; // which the values point into
};

// An empty variable counts as none. A switch is on for 1, true or yes. The error names the
// variable.
int environment_read(struct environment_reader *reader, const struct option *options,
		     struct error *err);
void environment_reader_free(struct environment_reader *reader);
