// Picks the command, or becomes a worker.
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/nearest.h"
#include "base/numbers.h"
#include "capture/code_finder.h"
#include "cli/command.h"
#include "cli/perf_habits.h"
#include "labels/examine.h"
#include "runtime/runtimes.h"
#include "source/probes.h"
#include "symbolize/debuginfod.h"
#include "symbolize/instructions.h"
#include "symbolize/symbolizer.h"
#include "unwind/rule_worker.h"

// clang-format off
static const struct command *const commands[] = {
	&record_command,
	&top_command,
	&agent_command,
	&report_command,
	&diff_command,
	&symbolize_command,
	&addr2line_command,
	&events_command,
	&doctor_command,
};
// clang-format on

static void print_usage(FILE *out)
{
	fputs("usage: sonde COMMAND [OPTION]...\n\n", out);
	for (size_t i = 0; i < ARRAY_LEN(commands); i++)
		fprintf(out, "  %-10s %s\n", commands[i]->name, commands[i]->summary);
	fputs("\n`sonde COMMAND --help` lists a command's options.\n", out);
}

static void serve_if_worker(int argc, char **argv)
{
	if (argc < 3 || strcmp(argv[1], WORKER_ARGUMENT) != 0)
		return;
	if (!strcmp(argv[2], SYMBOLIZER_ROLE))
		symbolizer_worker_main(argc, argv);
	if (!strcmp(argv[2], RULE_WORKER_ROLE))
		rule_worker_main(argc, argv, runtimes_exports(), RUNTIME_COUNT);
	if (!strcmp(argv[2], PROBE_WORKER_ROLE))
		probe_worker_main(argc, argv);
	if (!strcmp(argv[2], LABEL_WORKER_ROLE))
		label_worker_main(argc, argv);
	if (!strcmp(argv[2], CODE_WORKER_ROLE))
		code_worker_main(argc, argv);
	if (!strcmp(argv[2], INSTRUCTIONS_ROLE))
		instructions_worker_main(argc, argv);
	runtimes_worker_main(argv[2], argc, argv);
}

static int refuse(const char *word)
{
	AUTO(nearest_free) struct nearest nearest = { .wanted = word };
	const char *habit = perf_habit_of_command(word);
	struct error err = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(commands); i++)
		nearest_offer(&nearest, commands[i]->name);
	AUTO_FREE char *advice = habit ? mem_printf("%s ", habit) : nearest_question(&nearest);

	error_say(&err, -EINVAL, "there is no command '%s'", word);
	error_remedy(&err, -EINVAL, "%s`sonde --help` lists them.", advice);
	log_error(&err);
	return EXIT_USAGE;
}

int main(int argc, char **argv)
{
	serve_if_worker(argc, argv);
	downloader_set_limits();
	if (argc < 2) {
		print_usage(stderr);
		return EXIT_USAGE;
	}
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
		print_usage(stdout);
		return EXIT_SUCCESS;
	}
	if (!strcmp(argv[1], "--version")) {
		puts("sonde " SONDE_VERSION);
		return EXIT_SUCCESS;
	}
	for (size_t i = 0; i < ARRAY_LEN(commands); i++) {
		if (!strcmp(argv[1], commands[i]->name))
			return commands[i]->run(argc - 1, argv + 1);
	}
	return refuse(argv[1]);
}
