// The loop over a command's options, and the exit status for what goes wrong.
#pragma once

#include <getopt.h>

#include "base/error.h"

// In place of an exit status.
#define GO_ON (-1)

struct command_line {
	// For getopt_long(). They start with "+:" if the operands are a command, or else with ":".
	const char *short_options;
	const struct option *long_options;
	const char *help[5]; // for 'h': these in a row, up to the first null
	// Gets every other option, once for each word of a list of targets. A failure is bad usage.
	int (*take)(void *context, int option, const char *value, struct error *err);
};

// argv[0] is the command's name. Returns an exit status, or GO_ON with the operands from `optind`.
int command_line_read(const struct command_line *line, void *context, int argc, char **argv);

// Prints the error, with a pointer to the command's --help, and returns EXIT_USAGE.
int usage_error(const char *command, struct error *err);
// Prints the error, and returns EXIT_FAILURE.
int failure(const struct error *err);
