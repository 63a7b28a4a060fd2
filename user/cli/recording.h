// One capture from its start to its result, with the command, signals and terminal around it.
#pragma once

#include "cli/account.h"
#include "cli/capture_arguments.h"

struct recording_options {
	struct capture_arguments *capture;
	char *const *command; // null for none
	struct account account;
	uint64_t duration_ns; // 0 for no limit
	bool uses_stdout;
	// Gets the result, if there is one, and returns an exit status.
	int (*deliver)(void *context, struct capture_result *result, struct capture *capture);
	void *context;
};

// Prints its own errors, and returns the exit status.
int recording_run(const struct recording_options *options);
