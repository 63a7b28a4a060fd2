#include "cli/perf_habits.h"

#include <stdbool.h>
#include <string.h>

#include "base/numbers.h"

struct habit {
	const char *words; // each between two spaces
	const char *advice;
};

static const struct habit of_captures[] = {
	{ " -t --tid ",
	  "For one thread, use -p PID --threads, and then `sonde report --label tid=TID`." },
	{ " -g --call-graph ", "Leave it out: sonde always takes whole stacks." },
	{ " -G ", "Use --cgroup PATH." },
	{ " -u --uid ", "Choose processes with --comm, --unit or --cgroup." },
	{ " --freq ", "Use -F HZ." },
	{ " --count ", "Use -c N." },
	{ " --all-cpus ", "Use -a." },
	{ " --all-user ", "Use --user-only." },
	{ " -s --stat --per-thread ", "Use --threads." },
	{ " -m --mmap-pages ", "Use --map-size ring=SIZE." },
};

static const struct habit of_reports[] = {
	{ " -i --input ", "Name the file without an option." },
	{ " --stdio --no-children ",
	  "Leave it out: a report is text, with self and total columns." },
	{ " --children ", "Use --sort total." },
	{ " -g --call-graph ", "Use --tree, or --invert for callers." },
	{ " -s ", "Use --by function, line, file, module or a label." },
	{ " --comms --pid --tid ", "Use --label KEY=VALUE." },
};

static const struct habit of_commands[] = {
	{ " list ", "Use `sonde events`." },
	{ " script ", "Use `sonde report -f perf-script`." },
	{ " annotate ", "Use `sonde report --source REGEX`, or --disassemble REGEX." },
	{ " trace ", "`sonde record -e syscalls` counts system calls by their stacks." },
	{ " stat ", "`sonde record -e EVENT` gives an event's total, and its stacks." },
};

static const char *find(const struct habit *habits, size_t count, const char *word)
{
	for (size_t i = 0; *word && i < count; i++) {
		for (const char *at = habits[i].words; (at = strstr(at + 1, word));) {
			if (at[-1] == ' ' && at[strlen(word)] == ' ')
				return habits[i].advice;
		}
	}
	return NULL;
}

const char *perf_habit_of_option(const char *command, const char *option)
{
	if (!strcmp(command, "report") || !strcmp(command, "diff"))
		return find(of_reports, ARRAY_LEN(of_reports), option);
	bool captures =
		!strcmp(command, "record") || !strcmp(command, "top") || !strcmp(command, "agent");

	return captures ? find(of_captures, ARRAY_LEN(of_captures), option) : NULL;
}

const char *perf_habit_of_command(const char *command)
{
	return find(of_commands, ARRAY_LEN(of_commands), command);
}
