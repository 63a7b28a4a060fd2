// The options of every command that samples: whom, how often and how.
#pragma once

#include "capture/capture.h"
#include "cli/arguments.h"
#include "cli/naming_arguments.h"

enum {
	OPTION_CGROUP = FIRST_OPTION_AFTER_NAMING,
	OPTION_CONTAINER,
	OPTION_POD,
	OPTION_UNIT,
	OPTION_COMM,
	OPTION_CHILDREN,
	OPTION_HOST_ROOT,
	OPTION_UNWIND,
	OPTION_USER_ONLY,
	OPTION_THREADS,
	OPTION_NATIVE,
	OPTION_NO_TIMELINE,
	OPTION_BTF,
	OPTION_ASSUME_USERCOPY_FIX,
	OPTION_MAP_SIZE,
	OPTION_WAKER_STACKS,
	OPTION_DEFAULT_TYPE,
	FIRST_COMMAND_OPTION,
};

// For getopt_long().
#define CAPTURE_SHORT_OPTIONS "ap:C:F:e:c:" NAMING_SHORT_OPTIONS
// clang-format off
#define CAPTURE_LONG_OPTIONS \
	{ "all", no_argument, NULL, 'a' }, \
	{ "pid", required_argument, NULL, 'p' }, \
	{ "children", no_argument, NULL, OPTION_CHILDREN }, \
	{ "comm", required_argument, NULL, OPTION_COMM }, \
	{ "unit", required_argument, NULL, OPTION_UNIT }, \
	{ "cgroup", required_argument, NULL, OPTION_CGROUP }, \
	{ "container", required_argument, NULL, OPTION_CONTAINER }, \
	{ "pod", required_argument, NULL, OPTION_POD }, \
	{ "host-root", required_argument, NULL, OPTION_HOST_ROOT }, \
	{ "cpu", required_argument, NULL, 'C' }, \
	{ "frequency", required_argument, NULL, 'F' }, \
	{ "event", required_argument, NULL, 'e' }, \
	{ "period", required_argument, NULL, 'c' }, \
	{ "waker-stacks", no_argument, NULL, OPTION_WAKER_STACKS }, \
	{ "sample-type", required_argument, NULL, OPTION_DEFAULT_TYPE }, \
	{ "unwind", required_argument, NULL, OPTION_UNWIND }, \
	{ "user-only", no_argument, NULL, OPTION_USER_ONLY }, \
	{ "threads", no_argument, NULL, OPTION_THREADS }, \
	{ "native", no_argument, NULL, OPTION_NATIVE }, \
	{ "no-timeline", no_argument, NULL, OPTION_NO_TIMELINE }, \
	NAMING_LONG_OPTIONS, \
	{ "btf", required_argument, NULL, OPTION_BTF }, \
	{ "assume-usercopy-fix", no_argument, NULL, OPTION_ASSUME_USERCOPY_FIX }, \
	{ "map-size", required_argument, NULL, OPTION_MAP_SIZE }
// clang-format on

// For --help.
extern const char target_help[];
extern const char sampling_help[];

// All zeros is a start.
struct capture_arguments {
	struct capture_options options;
	bool all;
	bool is_brief; // a command is the target, or processes are for a limited time
	const char *sample_type;
	struct number_list pids;
	struct text_list names;
	struct name_patterns patterns; // of those
	VEC(char *) copies;	       // which the names of cgroups, containers and pods point into
	struct naming_arguments naming;
};

// Takes one of those options. A failure is bad usage.
int capture_arguments_take(struct capture_arguments *arguments, int option, const char *value,
			   struct error *err);
// After the last option. Fails only for bad usage.
int capture_arguments_finish(struct capture_arguments *arguments, uint32_t default_hz,
			     struct error *err);
// For a command that launches none. Fails if `operand`, the first, is not null.
int refuse_command(const char *command, const char *operand, struct error *err);
bool capture_arguments_have_target(const struct capture_arguments *arguments);
// Whether it has targets to which processes may yet come.
bool capture_arguments_have_open_target(const struct capture_arguments *arguments);
// For the user: "all processes", "process 12". The caller frees it.
char *capture_arguments_describe(const struct capture_arguments *arguments);
void capture_arguments_free(struct capture_arguments *arguments);
