// What the commands that read profiles share: their options, and the way from files to outputs.
#pragma once

#include <getopt.h>

#include "base/buffer.h"
#include "cli/inputs.h"
#include "cli/outputs.h"
#include "format/presentation.h"
#include "profile/gate.h"
#include "profile/listing.h"

enum {
	OPTION_BY = 0x100,
	OPTION_SORT,
	OPTION_RAW,
	OPTION_INVERT,
	OPTION_MIN_PERCENT,
	OPTION_SAMPLE_TYPE,
	OPTION_PATTERN, // plus an `enum pattern_use`
	OPTION_FOLD_RECURSION = OPTION_PATTERN + PATTERN_USES,
	OPTION_LABEL,
	OPTION_SINCE,
	OPTION_UNTIL,
	OPTION_SOURCE_DIR,
	OPTION_NO_SOURCE,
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
	{ "focus", required_argument, NULL, OPTION_PATTERN + FOCUS }, \
	{ "ignore", required_argument, NULL, OPTION_PATTERN + IGNORE }, \
	{ "show-from", required_argument, NULL, OPTION_PATTERN + SHOW_FROM }, \
	{ "prune-from", required_argument, NULL, OPTION_PATTERN + PRUNE_FROM }, \
	{ "hide", required_argument, NULL, OPTION_PATTERN + HIDE }, \
	{ "show", required_argument, NULL, OPTION_PATTERN + SHOW }, \
	{ "fold-recursion", no_argument, NULL, OPTION_FOLD_RECURSION }, \
	{ "label", required_argument, NULL, OPTION_LABEL }, \
	{ "since", required_argument, NULL, OPTION_SINCE }, \
	{ "until", required_argument, NULL, OPTION_UNTIL }, \
	{ "source-dir", required_argument, NULL, OPTION_SOURCE_DIR }, \
	{ "no-source", no_argument, NULL, OPTION_NO_SOURCE }, \
	{ "output", required_argument, NULL, 'o' }, \
	{ "format", required_argument, NULL, 'f' }, \
	{ "help", no_argument, NULL, 'h' }
// clang-format on

enum {
	EXIT_REGRESSION = 3,
};

struct reader_command;

struct reading {
	const struct reader_command *command;
	struct presentation shown;
	struct filter filter;
	struct buffer filter_words;
	VEC(const char *) inputs;
	VEC(const char *) paths;
	const char *format;
	struct inputs sides[SIDE_COUNT]; // one that has no paths is not used
	struct outputs *outputs;
	struct loaded loaded[SIDE_COUNT];
	struct profile *hidden[SIDE_COUNT];

	// For report.
	struct patterns disassemble;
	VEC(const char *) debug_dirs;
	struct listing listing;

	// For diff.
	VEC(const char *) runs[SIDE_COUNT];
	enum side side_of_operands; // SIDE_COUNT until --before or --after
	double limit_percent;
	struct gate gate;
};

struct reader_command {
	const char *help; // the shared options follow it
	const struct option *options;
	// These two fail only for bad usage. `check` follows the last option, and gives each side
	// its paths.
	int (*take_option)(struct reading *reading, int option, const char *value,
			   struct error *err);
	int (*check)(struct reading *reading, struct error *err);
	// Adds to what is shown, once the profiles are loaded and filtered.
	int (*prepare)(struct reading *reading, struct error *err);
	bool compares;
};

// Adds an input, to the runs of the current side too.
void reading_take_operand(struct reading *reading, const char *path);
// A number with or without a percent sign.
int reading_parse_percent(const char *option, const char *value, double most, double *percent,
			  struct error *err);
// Returns the exit status.
int reading_run(const struct reader_command *command, int argc, char **argv);
