// The options of `sonde agent`, from its command line and its environment.
#pragma once

#include "agent/agent.h"
#include "cli/capture_arguments.h"
#include "cli/environment.h"
#include "cli/otel_variables.h"

// All zeros is a start. `options` points into the rest.
struct agent_arguments {
	struct agent_options options;
	struct capture_arguments capture;
	struct environment_reader environment;
	struct otel_variables otel;
	VEC(int) given; // on the command line
	VEC(char *) texts;
};

// Returns an exit status, or GO_ON.
int agent_arguments_parse(struct agent_arguments *arguments, int argc, char **argv);
void agent_arguments_free(struct agent_arguments *arguments);
