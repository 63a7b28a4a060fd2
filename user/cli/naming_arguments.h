// The options of every command that names code: --debug-dir and -v.
#pragma once

#include <getopt.h>

#include "base/error.h"
#include "base/vec.h"

enum {
	OPTION_DEBUG_DIR = 0x100,
	FIRST_OPTION_AFTER_NAMING,
};

// For getopt_long().
#define NAMING_SHORT_OPTIONS "v"
// clang-format off
#define NAMING_LONG_OPTIONS \
	{ "debug-dir", required_argument, NULL, OPTION_DEBUG_DIR }, \
	{ "verbose", no_argument, NULL, 'v' }
// clang-format on

// All zeros is a start.
struct naming_arguments {
	VEC(const char *) debug_dirs;
};

// Takes one of those two. A failure is bad usage.
int naming_arguments_take(struct naming_arguments *arguments, int option, const char *value,
			  struct error *err);
void naming_arguments_free(struct naming_arguments *arguments);
