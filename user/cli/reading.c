#include "cli/reading.h"

#include <locale.h>

#include "base/log.h"
#include "cli/arguments.h"
#include "cli/command.h"
#include "cli/command_line.h"
#include "format/print.h"
#include "profile/checkouts.h"
#include "profile/fractions.h"
#include "profile/labels.h"
#include "profile/reshape.h"
#include "profile/sample_types.h"
#include "profile/tally.h"

// What getopt gives for a word that is no option.
#define OPERAND 1

// clang-format off
static const char shared_help[] =
	"      --since TIME        only from then on: 15m ago, 03:12:30.250, '2026-01-31 03:12', or\n"
	"                          +1.5s from the profile's start\n"
	"      --until TIME        and up to then; a time is local unless Z or an offset follows\n"
	"      --by WHAT           function, line, file, module, or a label such as comm\n"
	"      --sort self|total   what orders the rows; self by default\n"
	"  -n, --rows ROWS         how many; 0 for all; by default 30 on a terminal, else all\n"
	"      --raw               whole numbers in the profile's own unit\n"
	"      --invert            start trees and flame graphs from the leaves\n"
	"      --min-percent SHARE  leave smaller nodes out of a tree (0.5) or an SVG (0.1)\n"
	"      --sample-type NAME  which of the profile's values, such as alloc_space\n"
	"      --source-dir DIR    look for source files here; may be repeated\n"
	"      --no-source         put no lines of source files into a page\n"
	"  -o, --output FILE       write .txt, .md, .json, .html, .svg, .folded, .perf, .otlp or\n"
	"                          .pb.gz instead of printing; - is standard output; may be repeated\n"
	"  -f, --format FORMAT     the format, whatever the extension\n"
	"\n"
	"Filters, each of which may be repeated:\n"
	"      --focus REGEX       only stacks with a function, file or module that matches\n"
	"      --ignore REGEX      no such stacks\n"
	"      --label KEY=VALUE   only samples with this label; they are then the whole.\n"
	"                          A cgroup stands for those below it too\n"
	"      --show-from REGEX   start stacks at the outermost frame that matches; no others\n"
	"      --prune-from REGEX  end stacks at the innermost frame that matches\n"
	"      --hide REGEX        leave out frames that match; their callers get their time\n"
	"      --show REGEX        leave out all other frames\n"
	"      --fold-recursion    show calls that repeat only once\n";
// clang-format on

static void reading_free(struct reading *reading)
{
	patterns_free(&reading->shown.source);
	VEC_FREE(&reading->shown.source_dirs);
	filter_free(&reading->filter);
	VEC_FREE(&reading->filter_words);
	VEC_FREE(&reading->inputs);
	VEC_FREE(&reading->paths);
	outputs_destroy(reading->outputs);
	patterns_free(&reading->disassemble);
	VEC_FREE(&reading->debug_dirs);
	listing_free(&reading->listing);
	gate_free(&reading->gate);
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		profile_destroy(reading->loaded[side].profile);
		profile_destroy(reading->hidden[side]);
		VEC_FREE(&reading->runs[side]);
	}
}

static int take_filter(struct reading *reading, int option, const char *value, struct error *err)
{
	const struct option *named = reading->command->options;
	struct filter *filter = &reading->filter;
	int ret = 0;

	while (named->val != option)
		named++;
	if (option == OPTION_FOLD_RECURSION)
		filter->folds_recursion = true;
	else if (option == OPTION_LABEL)
		ret = filter_add_label(filter, value, err);
	else
		ret = patterns_add(&filter->patterns[option - OPTION_PATTERN], value, err);
	if (ret)
		return error_wrap(err, ret, "--%s", named->name);
	print_format(&reading->filter_words, "%s--%s", reading->filter_words.count ? " " : "",
		     named->name);
	if (named->has_arg)
		print_format(&reading->filter_words, " %s", value);
	return 0;
}

int reading_parse_percent(const char *option, const char *value, double most, double *percent,
			  struct error *err)
{
	char *end;

	*percent = strtod(value, &end);
	if (end == value || (*end && strcmp(end, "%") != 0) || !(*percent >= 0 && *percent <= most))
		return error_say(err, -EINVAL, "%s takes a number from 0 to %.0f, not '%s'", option,
				 most, value);
	return 0;
}

static int take_min_percent(const char *value, double *percent, struct error *err)
{
	int ret = reading_parse_percent("--min-percent", value, 100, percent, err);

	// To a presentation, 0 means the default.
	*percent = *percent > 0 ? *percent : 1e-30;
	return ret;
}

void reading_take_operand(struct reading *reading, const char *path)
{
	VEC_PUSH(&reading->inputs, path);
	if (reading->side_of_operands != SIDE_COUNT)
		VEC_PUSH(&reading->runs[reading->side_of_operands], path);
}

static int take_rows(const char *value, size_t *rows, struct error *err)
{
	uint64_t number = 0;
	int ret = parse_number("-n", value, 0, INT32_MAX, &number, err);

	*rows = number ? (size_t)number : ALL_ROWS;
	return ret;
}

static int take_option(void *context, int option, const char *value, struct error *err)
{
	struct reading *reading = context;
	struct presentation *shown = &reading->shown;

	switch (option) {
	case OPTION_BY:
		shown->by = value;
		return 0;
	case OPTION_SORT:
		shown->by_total = !strcmp(value, "total");
		if (!shown->by_total && strcmp(value, "self") != 0)
			return error_say(err, -EINVAL, "--sort takes self or total, not '%s'",
					 value);
		return 0;
	case 'n':
		return take_rows(value, &shown->rows, err);
	case OPTION_RAW:
		shown->is_raw = true;
		return 0;
	case OPTION_INVERT:
		shown->inverted = true;
		return 0;
	case OPTION_MIN_PERCENT:
		return take_min_percent(value, &shown->min_percent, err);
	case OPTION_SAMPLE_TYPE:
		shown->sample_type = value;
		return 0;
	case OPERAND:
		reading_take_operand(reading, value);
		return 0;
	case OPTION_PATTERN ... OPTION_PATTERN + PATTERN_USES - 1:
	case OPTION_FOLD_RECURSION:
	case OPTION_LABEL:
		return take_filter(reading, option, value, err);
	case OPTION_SINCE:
		reading->sides[SIDE_AFTER].since.value = value;
		return 0;
	case OPTION_UNTIL:
		reading->sides[SIDE_AFTER].until.value = value;
		return 0;
	case OPTION_SOURCE_DIR:
		VEC_PUSH(&shown->source_dirs, value);
		return input_is_folder(value)
			       ? 0
			       : error_say(err, -EINVAL,
					   "--source-dir takes a folder, and %s is none", value);
	case OPTION_NO_SOURCE:
		shown->has_no_source = true;
		return 0;
	case 'o':
		VEC_PUSH(&reading->paths, value);
		return 0;
	case 'f':
		reading->format = value;
		return 0;
	default:
		return reading->command->take_option(reading, option, value, err);
	}
}

static int take_inputs(struct reading *reading, int argc, char **argv, struct error *err)
{
	bool has_stdin = false;

	for (int i = optind; i < argc; i++)
		reading_take_operand(reading, argv[i]);
	VEC_FOREACH(path, &reading->inputs) {
		if (!strcmp(*path, "-") && has_stdin)
			return error_say(err, -EINVAL, "standard input can be read only once");
		has_stdin |= !strcmp(*path, "-");
	}
	return 0;
}

// Returns an exit status, or GO_ON.
static int parse(struct reading *reading, int argc, char **argv)
{
	const struct command_line line = { "-:n:o:f:h",
					   reading->command->options,
					   { reading->command->help, shared_help },
					   take_option };
	struct error err = { 0 };
	int status = command_line_read(&line, reading, argc, argv);

	if (status != GO_ON)
		return status;
	if (take_inputs(reading, argc, argv, &err) || reading->command->check(reading, &err) ||
	    inputs_check(&reading->sides[SIDE_AFTER], &err) ||
	    inputs_check(&reading->sides[SIDE_BEFORE], &err))
		return usage_error(argv[0], &err);
	if (reading->filter_words.count) {
		buffer_put_string(&reading->filter_words, "");
		reading->shown.filter = (const char *)reading->filter_words.items;
	}
	return GO_ON;
}

static int open_outputs(struct reading *reading, struct error *err)
{
	bool compares = reading->command->compares;
	// The usual format of a stream cannot hold a comparison.
	bool is_printed = !reading->paths.count || (compares && reading->paths.count == 1 &&
						    !strcmp(reading->paths.items[0], "-"));
	const char *format = !reading->format && is_printed ? "txt" : reading->format;

	if (!reading->paths.count)
		VEC_PUSH(&reading->paths, "-");
	int ret = outputs_create(reading->paths.items, reading->paths.count, format,
				 &reading->outputs, err);

	return !ret && compares ? outputs_check_comparison(reading->outputs, err) : ret;
}

static bool needs_only_functions(const struct reading *reading)
{
	const struct presentation *shown = &reading->shown;
	enum tally_by by = shown->by ? tally_by_word(shown->by) : BY_FUNCTION;

	return !reading->command->compares && by != BY_LINE && by != BY_LABEL &&
	       !shown->as_timeline && !shown->source.count && !reading->disassemble.count &&
	       !reading->filter.labels.count && outputs_show_only_functions(reading->outputs);
}

static int load(struct reading *reading, struct error *err)
{
	struct loaded *before = &reading->loaded[SIDE_BEFORE];
	struct loaded *after = &reading->loaded[SIDE_AFTER];
	const struct inputs *inputs = &reading->sides[SIDE_AFTER];
	int ret = reading->command->compares
			  ? inputs_load(&reading->sides[SIDE_BEFORE], before, err)
			  : 0;

	reading->sides[SIDE_AFTER].needs_only_functions = needs_only_functions(reading);
	ret = ret ?: inputs_load(inputs, after, err);
	if (ret == -ENOENT && inputs->count == 1 && !strcmp(inputs->paths[0], DEFAULT_PROFILE))
		error_remedy(err, ret,
			     "Name a profile, - for standard input, or run `sonde record`.");
	reading->shown.origin_ms = after->origin_ms;
	if (ret || !before->profile)
		return ret;
	fractions_match(before->profile, after->profile);
	checkouts_match(before->profile, after->profile);
	ret = sample_types_narrow(before->profile, after->profile, err)
		      ?: sample_types_narrow(after->profile, before->profile, err);
	return ret ? error_wrap(err, ret, "cannot compare %s with %s", before->name, after->name)
		   : 0;
}

// In a comparison it is enough that one side has it.
static int require_label(const struct reading *reading, const char *key, struct error *err)
{
	int ret = 0;

	for (enum side side = 0; side < SIDE_COUNT && reading->loaded[side].profile; side++) {
		const struct profile *profile = reading->loaded[side].profile;

		ret = label_require(profile, label_key_meant(profile, key), err);
		if (!ret)
			break;
	}
	return ret;
}

static int check_labels(const struct reading *reading, struct error *err)
{
	const char *by = reading->shown.by;
	int ret = by && tally_by_word(by) == BY_LABEL ? require_label(reading, by, err) : 0;

	if (ret)
		return error_wrap(err, ret, "--by takes function, line, file, module or a label");
	VEC_FOREACH(test, &reading->filter.labels) {
		if (*test->value && (ret = require_label(reading, test->key, err)))
			return error_wrap(err, ret, "--label");
	}
	return 0;
}

static int narrow(struct reading *reading, enum side side, struct error *err)
{
	struct profile *profile = reading->loaded[side].profile;
	struct presented *presented = &reading->shown.sides[side];
	const struct profile *after = reading->loaded[SIDE_AFTER].profile;
	size_t index;
	int ret = sample_type_choose(after, reading->shown.sample_type, &index, err);

	if (ret)
		return ret;
	sample_type_find(profile, after, index, &index);
	if (reading->shown.sample_type)
		profile->default_sample_type = profile->sample_types.items[index].type;
	filter_by_labels(&reading->filter, profile);
	ret = sample_type_magnitude(profile, index, &presented->whole, err);
	presented->hidden = reading->hidden[side] = filter_by_frames(&reading->filter, profile);
	reshape_stacks(&reading->filter, profile);
	presented->name = reading->loaded[side].name;
	presented->profile = profile;
	if (!profile_sample_count(profile))
		log_warning("%s has no samples%s", presented->name,
			    reading->shown.filter ? " that pass the filters" : "");
	return ret ? error_wrap(err, ret, "%s", presented->name) : 0;
}

int reading_run(const struct reader_command *command, int argc, char **argv)
{
	AUTO(reading_free)
	struct reading reading = { .command = command,
				   .side_of_operands = SIDE_COUNT,
				   .limit_percent = NO_LIMIT,
				   .sides = { [SIDE_AFTER] = { .since.name = "--since",
							       .until.name = "--until" },
					      [SIDE_BEFORE] = { .since.name = "--base-since",
								.until.name = "--base-until" } } };
	struct error err = { 0 };

	// For the widths of characters, and what `.` is in an expression.
	setlocale(LC_CTYPE, "");
	int status = parse(&reading, argc, argv);

	if (status != GO_ON)
		return status;
	int ret = open_outputs(&reading, &err);

	if (ret == -EINVAL)
		return usage_error(argv[0], &err);
	ret = ret ?: load(&reading, &err);
	ret = ret ?: check_labels(&reading, &err);
	for (enum side side = 0; !ret && side < SIDE_COUNT && reading.loaded[side].profile; side++)
		ret = narrow(&reading, side, &err);
	if (ret || command->prepare(&reading, &err))
		return failure(&err);
	outputs_let_reader_leave(reading.outputs);
	if (outputs_present(reading.outputs, &reading.shown))
		return EXIT_FAILURE;
	return reading.gate.failures ? EXIT_REGRESSION : EXIT_SUCCESS;
}
