// What the commands that read profiles share: their options, and the way from files to outputs.
#pragma once

#include <getopt.h>

#include "base/buffer.h"
#include "cli/outputs.h"
#include "cli/time_arguments.h"
#include "format/presentation.h"

enum {
	OPTION_BY = 0x100,
	OPTION_SORT,
	OPTION_RAW,
	OPTION_INVERT,
	OPTION_MIN_PERCENT,
	OPTION_SAMPLE_TYPE,
	OPTION_FOCUS,
	OPTION_IGNORE,
	OPTION_LABEL,
	FIRST_READER_OPTION,
};

// clang-format off
#define READING_LONG_OPTIONS \
	{ "by", required_argument, NULL, OPTION_BY }, \
	{ "sort", required_argument, NULL, OPTION_SORT }, \
	{ "rows", required_argument, NULL, 'n' }, \
	{ "raw", no_argument, NULL, OPTION_RAW }, \
	{ "invert", no_argument, NULL, OPTION_INVERT }, \
	{ "min-percent", required_argument, NULL, OPTION_MIN_PERCENT }, \
	{ "sample-type", required_argument, NULL, OPTION_SAMPLE_TYPE }, \
	{ "focus", required_argument, NULL, OPTION_FOCUS }, \
	{ "ignore", required_argument, NULL, OPTION_IGNORE }, \
	{ "label", required_argument, NULL, OPTION_LABEL }, \
	{ "output", required_argument, NULL, 'o' }, \
	{ "format", required_argument, NULL, 'f' }, \
	{ "help", no_argument, NULL, 'h' }
// clang-format on

struct reader_command;

struct reading {
	const struct reader_command *command;
	struct presentation shown;
	struct filter filter;
	struct buffer filter_words;
	VEC(const char *) inputs;
	VEC(const char *) paths;
	const char *format;
	const char *since; // as the user gave them
	const char *until;
	struct time_range range;
	struct outputs *outputs;
	struct profile *profiles[SIDE_COUNT];
	char title[32]; // of a sum: "3 files"
};

struct reader_command {
	const char *help; // the shared options follow it
	const struct option *options;
	// These two fail only for bad usage. `check` follows the last option.
	int (*take_option)(struct reading *reading, int option, const char *value,
			   struct error *err);
	int (*check)(struct reading *reading, struct error *err);
	// Fills in `profiles` and their names.
	int (*load)(struct reading *reading, struct error *err);
	bool compares;
};

// Returns the exit status.
int reading_run(const struct reader_command *command, int argc, char **argv);
// Takes pprof and folded stacks.
int reading_load(const char *path, struct profile **out, const char **name, struct error *err);
