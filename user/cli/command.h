// A subcommand of sonde. Each is defined in the file of its name.
#pragma once

enum {
	EXIT_USAGE = 2, // beside EXIT_SUCCESS and EXIT_FAILURE
};

struct command {
	const char *name;
	const char *summary; // one line for `sonde --help`
	// argv[0] is the command's name. Prints its own errors and returns the exit status.
	int (*run)(int argc, char **argv);
};

extern const struct command record_command;
extern const struct command top_command;
extern const struct command agent_command;
extern const struct command report_command;
extern const struct command diff_command;
extern const struct command symbolize_command;
extern const struct command addr2line_command;
extern const struct command events_command;
extern const struct command doctor_command;
