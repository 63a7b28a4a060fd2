// Picks the command, or becomes a worker.
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/numbers.h"
#include "cli/command.h"
#include "runtime/runtimes.h"
#include "source/probes.h"
#include "symbolize/debuginfod.h"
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
	runtimes_worker_main(argv[2], argc, argv);
}

int main(int argc, char **argv)
{
	struct error err = { 0 };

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
	error_say(&err, -EINVAL, "there is no command '%s'", argv[1]);
	error_remedy(&err, -EINVAL, "`sonde --help` lists them.");
	log_error(&err);
	return EXIT_USAGE;
}
