// sonde doctor: says whether this host, and one process on it, can be profiled.
#include "base/scope.h"
#include "base/text.h"
#include "capture/survey.h"
#include "cli/arguments.h"
#include "cli/checkup.h"
#include "cli/command.h"
#include "cli/command_line.h"
#include "cli/naming_arguments.h"

static const char usage[] =
	"usage: sonde doctor [OPTION]...\n"
	"\n"
	"Checks that this host can be profiled, and gives the fix for what is wrong. The status "
	"is\n"
	"1 if sampling cannot work.\n"
	"\n"
	"  -p, --pid PID        list this process's files, with their unwind tables and symbols\n"
	"      --debug-dir DIR  look for debug files here too; may be repeated\n"
	"      --btf FILE       the kernel's types, if it was built without them\n"
	"  -v, --verbose        show details, such as the verifier's log\n";

enum {
	OPTION_BTF = FIRST_OPTION_AFTER_NAMING,
};

struct request {
	uint64_t pid; // 0 for none
	const char *btf_path;
	struct naming_arguments naming;
};

static void request_free(struct request *request)
{
	naming_arguments_free(&request->naming);
}

static int take_option(void *context, int option, const char *value, struct error *err)
{
	struct request *request = context;

	if (option == 'p')
		return parse_number("-p", value, 1, INT32_MAX, &request->pid, err);
	if (option != OPTION_BTF)
		return naming_arguments_take(&request->naming, option, value, err);
	request->btf_path = value;
	return 0;
}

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
	print_line("  runtime:   ", module->runtime ?: "");
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		{ "pid", required_argument, NULL, 'p' },
		{ "btf", required_argument, NULL, OPTION_BTF },
		NAMING_LONG_OPTIONS,
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	static const struct command_line line = {
		":p:h" NAMING_SHORT_OPTIONS, options, { usage }, take_option
	};
	AUTO(request_free) struct request request = { 0 };
	struct error err = { 0 };
	int status = command_line_read(&line, &request, argc, argv);

	if (status != GO_ON)
		return status;
	if (optind < argc) {
		error_say(&err, -EINVAL, "doctor takes no argument such as '%s'", argv[optind]);
		return usage_error("doctor", &err);
	}
	bool is_fit = checkup_host(request.btf_path);
	const struct survey_options survey = { (uint32_t)request.pid,
					       request.naming.debug_dirs.items,
					       request.naming.debug_dirs.count, print_module };

	if (request.pid && survey_process(&survey, &err)) {
		fflush(stdout);
		return failure(&err);
	}
	return is_fit ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command doctor_command = {
	.name = "doctor",
	.summary = "check that this host can be profiled",
	.run = run,
};
