// sonde symbolize: names the frames of a profile that was recorded earlier, or elsewhere.
#include "capture/name_later.h"
#include "cli/command.h"
#include "cli/command_line.h"
#include "cli/naming_arguments.h"
#include "cli/outputs.h"
#include "format/load.h"

static const char usage[] =
	"usage: sonde symbolize PROFILE -o FILE [OPTION]...\n"
	"\n"
	"Adds the names and lines that a profile lacks, from this machine's binaries and debug\n"
	"files. Only files with the recorded build ID are used. It needs no privileges.\n"
	"\n"
	"  -o, --output FILE    where to write; may be repeated, and may be PROFILE itself\n"
	"  -f, --format FORMAT  instead of going by the extension\n"
	"      --debug-dir DIR  look for binaries and debug files here too; may be repeated\n"
	"  -v, --verbose        say where each file's names came from\n";

struct request {
	VEC(const char *) paths;
	const char *format;
	struct naming_arguments naming;
};

static void request_free(struct request *request)
{
	VEC_FREE(&request->paths);
	naming_arguments_free(&request->naming);
}

static int take_option(void *context, int option, const char *value, struct error *err)
{
	struct request *request = context;

	if (option == 'o')
		VEC_PUSH(&request->paths, value);
	else if (option == 'f')
		request->format = value;
	else
		return naming_arguments_take(&request->naming, option, value, err);
	return 0;
}

static int symbolize(const struct request *request, const char *path)
{
	const struct symbolizer_options naming = { request->naming.debug_dirs.items,
						   request->naming.debug_dirs.count,
						   .files_only = true };
	AUTO_DESTROY(outputs) struct outputs *outputs = NULL;
	AUTO_DESTROY(profile) struct profile *profile = NULL;
	struct error err = { 0 };
	int ret = outputs_create(request->paths.items, request->paths.count, request->format,
				 &outputs, &err);

	if (ret == -EINVAL)
		return usage_error("symbolize", &err);
	if (ret || profile_load(path, &profile, &err))
		return failure(&err);
	name_later(profile, &naming);
	return outputs_write(outputs, profile) ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		{ "output", required_argument, NULL, 'o' },
		{ "format", required_argument, NULL, 'f' },
		NAMING_LONG_OPTIONS,
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	static const struct command_line line = {
		":o:f:h" NAMING_SHORT_OPTIONS, options, { usage }, take_option
	};
	AUTO(request_free) struct request request = { 0 };
	struct error err = { 0 };
	int status = command_line_read(&line, &request, argc, argv);

	if (status != GO_ON)
		return status;
	if (argc - optind != 1 || !request.paths.count) {
		error_say(&err, -EINVAL,
			  argc - optind != 1 ? "name one profile" : "-o FILE is missing");
		return usage_error(argv[0], &err);
	}
	return symbolize(&request, argv[optind]);
}

const struct command symbolize_command = {
	.name = "symbolize",
	.summary = "name the frames of a recorded profile",
	.run = run,
};
