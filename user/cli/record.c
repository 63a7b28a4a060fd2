// sonde record: samples, and writes a profile.
#include <sys/stat.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/command.h"
#include "cli/command_line.h"
#include "cli/outputs.h"
#include "cli/recording.h"
#include "cli/stats.h"
#include "cli/summary.h"
#include "format/print.h"
#include "proc/census.h"

#define COMMAND_HZ 999
#define DEFAULT_HZ 99
#define USUAL_PROBING_NS (10 * NS_PER_SEC)
#define MAX_PROBING_NS (300 * NS_PER_SEC)

enum {
	OPTION_STATS = FIRST_COMMAND_OPTION,
	OPTION_NO_SYMBOLIZE,
	OPTION_OFF_CPU,
	OPTION_RUN_AS,
	OPTION_CALL_GRAPH,
};

// clang-format off
static const char help[] =
	"usage: sonde record [OPTION]... [-- COMMAND [ARG]...]\n"
	"\n"
	"Samples the stacks of a command, or of a target for as long as the command runs, or\n"
	"else of every process. Ctrl-C stops the capture and still writes it.\n"
	"\n"
	"Targets:\n";

static const char options_help[] =
	"\n"
	"Options:\n"
	"  -F, --frequency HZ        samples a second on each CPU; 999 for a command, else 99\n"
	"  -d, --duration TIME       stop after this long, such as 30, 500ms or 2m\n"
	"  -o, --output FILE         " DEFAULT_PROFILE " by default, - for standard output; the\n"
	"                            extension picks the format; may be repeated\n"
	"  -f, --format FORMAT       the format, whatever the extension\n"
	"      --stats FILE          write the capture's figures as JSON\n"
	"      --run-as USER         launch the command as this user, with its groups and home\n"
	"  -g                        accepted from perf's habit; stacks are always taken\n"
	"      --call-graph HOW      likewise\n"
	"      --off-cpu             the same as -e off-cpu\n"
	"      --no-symbolize        leave the names in files to `sonde symbolize`\n";
// clang-format on

struct record {
	struct capture_arguments capture;
	struct recording_options recording;
	VEC(const char *) paths;
	bool has_default_path;
	const char *format;
	const char *stats_path;
	struct outputs *outputs;
	struct output_file *stats;
};

static void record_free(struct record *record)
{
	outputs_destroy(record->outputs);
	if (record->stats)
		output_file_destroy(record->stats);
	capture_arguments_free(&record->capture);
	VEC_FREE(&record->paths);
	account_free(&record->recording.account);
}

static int take_option(void *context, int option, const char *value, struct error *err)
{
	struct record *record = context;

	switch (option) {
	case 'd':
		return parse_time("-d", value, &record->recording.duration_ns, err);
	case 'o':
		VEC_PUSH(&record->paths, value);
		return 0;
	case 'f':
		record->format = value;
		return 0;
	case OPTION_STATS:
		record->stats_path = value;
		return 0;
	case OPTION_NO_SYMBOLIZE:
		record->capture.options.no_symbolize = true;
		return 0;
	case OPTION_RUN_AS:
		return account_find(&record->recording.account, value, err);
	case OPTION_CALL_GRAPH:
		log_note("--call-graph is not needed: sonde walks whole stacks by unwind tables. "
			 "--unwind changes that.");
		return 0;
	case 'g':
		return 0;
	case OPTION_OFF_CPU:
		return capture_arguments_take(&record->capture, 'e', "off-cpu", err);
	default:
		return capture_arguments_take(&record->capture, option, value, err);
	}
}

// Returns an exit status, or GO_ON.
static int parse(struct record *record, int argc, char **argv)
{
	static const struct option options[] = {
		CAPTURE_LONG_OPTIONS,
		{ "duration", required_argument, NULL, 'd' },
		{ "output", required_argument, NULL, 'o' },
		{ "format", required_argument, NULL, 'f' },
		{ "stats", required_argument, NULL, OPTION_STATS },
		{ "no-symbolize", no_argument, NULL, OPTION_NO_SYMBOLIZE },
		{ "off-cpu", no_argument, NULL, OPTION_OFF_CPU },
		{ "run-as", required_argument, NULL, OPTION_RUN_AS },
		{ "call-graph", required_argument, NULL, OPTION_CALL_GRAPH },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	static const struct command_line line = {
		"+:d:o:f:gh" CAPTURE_SHORT_OPTIONS,
		options,
		{ help, target_help, options_help, sampling_help },
		take_option,
	};
	struct error err = { 0 };
	int status = command_line_read(&line, record, argc, argv);

	if (status != GO_ON)
		return status;
	record->recording.command = optind < argc ? argv + optind : NULL;
	const struct event_list *events = &record->capture.options.events;
	bool samples_command = optind < argc && !capture_arguments_have_target(&record->capture);
	bool wants_detail =
		samples_command || (events->events.count && !event_list_is_cpu_alone(events));

	record->capture.is_brief = samples_command || record->capture.pids.count;
	if (capture_arguments_finish(&record->capture, wants_detail ? COMMAND_HZ : DEFAULT_HZ,
				     &err))
		return usage_error("record", &err);
	if (!samples_command && event_list_find_preloading(events)) {
		record->recording.duration_ns = record->recording.duration_ns ?: USUAL_PROBING_NS;
		if (record->recording.duration_ns > MAX_PROBING_NS) {
			error_say(&err, -EINVAL,
				  "probes on an allocator slow a process so much that -d can be at "
				  "most 5m");
			return usage_error("record", &err);
		}
	}
	if (record->recording.account.name && !record->recording.command) {
		error_say(&err, -EINVAL, "--run-as goes with a command");
		return usage_error("record", &err);
	}
	record->has_default_path = !record->paths.count;
	if (record->has_default_path)
		VEC_PUSH(&record->paths, DEFAULT_PROFILE);
	return GO_ON;
}

static int open_outputs(struct record *record, struct error *err)
{
	int ret = outputs_create(record->paths.items, record->paths.count, record->format,
				 &record->outputs, err);

	if (ret || !record->stats_path)
		return ret;
	ret = output_file_create(record->stats_path, &record->stats, err);
	return ret ? ret
		   : outputs_check_distinct(record->outputs, record->stats, record->stats_path,
					    err);
}

static char *list_paths(const struct record *record)
{
	struct buffer text = { 0 };

	VEC_FOREACH(path, &record->paths)
		print_format(&text, "%s%s", text.count ? ", " : "",
			     strcmp(*path, "-") ? *path : "standard output");
	return print_finish(&text);
}

// The file is then replaced by a rename, which leaves its contents under this second name.
static void keep_old_profile(void)
{
	static const char old[] = DEFAULT_PROFILE ".old";
	struct stat status;

	if (lstat(DEFAULT_PROFILE, &status) || !S_ISREG(status.st_mode))
		return;
	if ((unlink(old) && errno != ENOENT) ||
	    (link(DEFAULT_PROFILE, old) && rename(DEFAULT_PROFILE, old)))
		log_warning("cannot keep the last profile as %s: %s", old, strerror(errno));
}

// A server's first process often does nothing but start the others.
static void advise_on_children(const struct capture_arguments *arguments, struct self_check *check)
{
	AUTO_VEC struct census census = { 0 };

	if (!arguments->pids.count || arguments->options.targets.takes_children)
		return;
	census_take(&census);
	census_keep_descendants(&census, arguments->pids.items, arguments->pids.count);
	if (census.count)
		VEC_PUSH(&check->remarks.warnings,
			 mem_printf("the target has %zu descendant%s, such as %u (%s). -p leaves "
				    "out those that "
				    "were running before the capture. Add --children",
				    census.count, census.count == 1 ? "" : "s", census.items[0].pid,
				    census.items[0].name));
}

static int deliver(void *context, struct capture_result *result, struct capture *capture)
{
	struct record *record = context;
	struct capture_costs costs = capture_costs(capture);
	AUTO(self_check_free) struct self_check check = self_check_make(result, &costs);
	AUTO_FREE char *paths = list_paths(record);
	struct error err = { 0 };

	if (result->totals.samples < FEW_SAMPLES)
		advise_on_children(&record->capture, &check);
	if (record->has_default_path)
		keep_old_profile();
	capture_remark(capture, &check.remarks);
	self_check_comment(&check, result);
	int ret = outputs_present(
		record->outputs,
		&(struct presentation){ .sides[SIDE_AFTER].profile = result->profile,
					.sample_type = costs.events->default_type });

	if (!ret && !costs.events->default_type && costs.events->events.count == 1 &&
	    costs.events->events.items[0].kind->noun && strstr(paths, ".folded"))
		VEC_PUSH(&check.remarks.notes,
			 mem_strdup("The folded stacks count switches. --sample-type blocked "
				    "weighs them by time"));
	summary_print(result, &check, &costs, ret ? NULL : paths);
	// Writing is part of the cost.
	costs = capture_costs(capture);
	if (record->stats && stats_write(record->stats, result, &costs, &err))
		return failure(&err);
	return ret ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run(int argc, char **argv)
{
	AUTO(record_free) struct record record = { 0 };
	struct error err = { 0 };
	int status = parse(&record, argc, argv);

	if (status != GO_ON)
		return status;
	int ret = open_outputs(&record, &err);

	if (ret)
		return ret == -EINVAL ? usage_error("record", &err) : failure(&err);
	record.recording.capture = &record.capture;
	record.recording.uses_stdout = outputs_use_stdout(record.outputs) ||
				       (record.stats && output_file_is_stdout(record.stats));
	record.recording.deliver = deliver;
	record.recording.context = &record;
	return recording_run(&record.recording);
}

const struct command record_command = {
	.name = "record",
	.summary = "sample stacks and write a profile",
	.run = run,
};
