// sonde doctor: says whether this host, and one process on it, can be profiled.
#include <getopt.h>

#include "base/log.h"
#include "base/scope.h"
#include "base/text.h"
#include "capture/survey.h"
#include "cli/arguments.h"
#include "cli/checkup.h"
#include "cli/command.h"

static const char usage[] =
	"usage: sonde doctor [OPTION]...\n"
	"\n"
	"Checks that this host can be profiled, and gives the fix for what is wrong. The status is "
	"1\n"
	"if sampling cannot work.\n"
	"\n"
	"  -p, --pid PID        list this process's files, with their unwind tables and symbols\n"
	"      --debug-dir DIR  look for debug files here too; may be repeated\n"
	"      --btf FILE       the kernel's types, if it was built without them\n"
	"  -v, --verbose        show details, such as the verifier's log\n";

enum {
	OPTION_DEBUG_DIR = 0x100,
	OPTION_BTF,
};

static void print_line(const char *prefix, const char *text)
{
	AUTO_FREE char *shown = text_printable(text);

	if (*shown)
		printf("%s%s\n", prefix, shown);
}

static void print_module(const struct surveyed_module *module)
{
	print_line("\n", module->path);
	print_line("  unwinding: ", module->unwinding);
	print_line("  symbols:   ", module->symbols);
	print_line("             ", module->remedy);
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		{ "pid", required_argument, NULL, 'p' },
		{ "debug-dir", required_argument, NULL, OPTION_DEBUG_DIR },
		{ "btf", required_argument, NULL, OPTION_BTF },
		{ "verbose", no_argument, NULL, 'v' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	AUTO_VEC VEC(const char *) debug_dirs = { 0 };
	const char *btf_path = NULL;
	struct error err = { 0 };
	uint64_t pid = 0;

	for (int option; (option = getopt_long(argc, argv, ":p:vh", options, NULL)) >= 0;) {
		if (option == 'h')
			return fputs(usage, stdout) < 0;
		if (option == '?' || option == ':')
			return option_error("doctor", option, argv);
		if (option == 'p' && parse_number("-p", optarg, 1, INT32_MAX, &pid, &err))
			return usage_error("doctor", &err);
		if (option == OPTION_DEBUG_DIR && worker_check_debug_dir(optarg, &err))
			return usage_error("doctor", &err);
		if (option == OPTION_DEBUG_DIR)
			VEC_PUSH(&debug_dirs, optarg);
		else if (option == OPTION_BTF)
			btf_path = optarg;
		else if (option == 'v')
			log_set_verbose(true);
	}
	if (optind < argc) {
		error_say(&err, -EINVAL, "doctor takes no argument such as '%s'", argv[optind]);
		return usage_error("doctor", &err);
	}
	bool is_fit = checkup_host(btf_path);
	const struct survey_options survey = { (uint32_t)pid, debug_dirs.items, debug_dirs.count,
					       print_module };

	if (pid && survey_process(&survey, &err)) {
		fflush(stdout);
		log_error(&err);
		return EXIT_FAILURE;
	}
	return is_fit ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command doctor_command = {
	.name = "doctor",
	.summary = "check that this host can be profiled",
	.run = run,
};
