// A command to profile. It is forked early, and calls exec only when it is released.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

#include "cli/account.h"

enum {
	STATUS_CANNOT_RUN = 126,
	STATUS_NOT_FOUND = 127,
	STATUS_SIGNALLED = 128, // plus the signal
};

struct launch_options {
	char *const *argv;
	const struct account *account;
	sigset_t signal_mask;
	const char *preloaded; // a library for it to load first, or null
	bool diverts_output; // to standard error, because sonde's own data goes to standard output
};

// All zeros is none.
struct launch {
	pid_t pid;
	const char *name;
	int socket;
};

int launch_prepare(struct launch *launch, const struct launch_options *options, struct error *err);
// Returns 0 once it has called exec, or else the exit status for a command that cannot start.
int launch_release(struct launch *launch, struct error *err);

// Leaves it to be reaped, so that the kernel keeps its account.
bool launch_has_ended(const struct launch *launch);
// Waits for its end, and returns its status as a shell would. One that was not released exits.
int launch_reap(struct launch *launch);
