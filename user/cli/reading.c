#include "cli/reading.h"

#include <locale.h>

#include "base/log.h"
#include "cli/arguments.h"
#include "cli/command.h"
#include "format/load.h"
#include "format/print.h"
#include "profile/labels.h"
#include "profile/sample_types.h"
#include "profile/tally.h"

static const char shared_help[] =
	"      --by WHAT           function, line, file, module, or a label such as comm\n"
	"      --sort self|total   what orders the rows; self by default\n"
	"  -n, --rows ROWS         how many; 0 for all; by default 30 on a terminal, else all\n"
	"      --raw               whole numbers in the profile's own unit\n"
	"      --invert            start trees and flame graphs from the leaves\n"
	"      --min-percent SHARE  leave smaller nodes out of a tree (0.5) or an SVG (0.1)\n"
	"      --sample-type NAME  which of the profile's values, such as alloc_space\n"
	"  -o, --output FILE       write .txt, .html, .svg, .folded or .pb.gz instead of "
	"printing;\n"
	"                          - is standard output; may be repeated\n"
	"  -f, --format FORMAT     the format, whatever the extension\n"
	"\n"
	"Filters, each of which may be repeated:\n"
	"      --focus REGEX       only stacks with a function, file or module that matches\n"
	"      --ignore REGEX      no such stacks\n"
	"      --label KEY=VALUE   only samples with this label; they are then the whole\n";

static void reading_free(struct reading *reading)
{
	patterns_free(&reading->shown.source);
	VEC_FREE(&reading->shown.source_dirs);
	filter_free(&reading->filter);
	VEC_FREE(&reading->filter_words);
	VEC_FREE(&reading->inputs);
	VEC_FREE(&reading->paths);
	outputs_destroy(reading->outputs);
	for (enum side side = 0; side < SIDE_COUNT; side++)
		profile_destroy(reading->profiles[side]);
}

// `status` is that of adding optarg to the filter.
static int note_filter(struct reading *reading, const char *option, int status, struct error *err)
{
	if (status)
		return error_wrap(err, status, "%s", option);
	print_format(&reading->filter_words, "%s%s %s", reading->filter_words.count ? " " : "",
		     option, optarg);
	return 0;
}

static int take_percent(double *percent, struct error *err)
{
	char *end;

	*percent = strtod(optarg, &end);
	if (end == optarg || (*end && strcmp(end, "%") != 0) || !(*percent >= 0 && *percent <= 100))
		return error_say(err, -EINVAL,
				 "--min-percent takes a number from 0 to 100, not '%s'", optarg);
	// To a presentation, 0 means the default.
	*percent = *percent > 0 ? *percent : 1e-30;
	return 0;
}

static int take_rows(size_t *rows, struct error *err)
{
	uint64_t number = 0;
	int ret = parse_number("-n", optarg, 0, INT32_MAX, &number, err);

	*rows = number ? (size_t)number : ALL_ROWS;
	return ret;
}

static int take_option(struct reading *reading, int option, struct error *err)
{
	struct presentation *shown = &reading->shown;
	struct filter *filter = &reading->filter;

	switch (option) {
	case OPTION_BY:
		shown->by = optarg;
		return 0;
	case OPTION_SORT:
		shown->by_total = !strcmp(optarg, "total");
		if (!shown->by_total && strcmp(optarg, "self") != 0)
			return error_say(err, -EINVAL, "--sort takes self or total, not '%s'",
					 optarg);
		return 0;
	case 'n':
		return take_rows(&shown->rows, err);
	case OPTION_RAW:
		shown->is_raw = true;
		return 0;
	case OPTION_INVERT:
		shown->inverted = true;
		return 0;
	case OPTION_MIN_PERCENT:
		return take_percent(&shown->min_percent, err);
	case OPTION_SAMPLE_TYPE:
		shown->sample_type = optarg;
		return 0;
	case OPTION_FOCUS:
		return note_filter(reading, "--focus", patterns_add(&filter->focus, optarg, err),
				   err);
	case OPTION_IGNORE:
		return note_filter(reading, "--ignore", patterns_add(&filter->ignore, optarg, err),
				   err);
	case OPTION_LABEL:
		return note_filter(reading, "--label", filter_add_label(filter, optarg, err), err);
	case 'o':
		VEC_PUSH(&reading->paths, optarg);
		return 0;
	default:
		reading->format = optarg;
		return 0;
	}
}

static int take_inputs(struct reading *reading, int argc, char **argv, struct error *err)
{
	bool has_stdin = false;

	for (int i = optind; i < argc; i++) {
		bool is_stdin = !strcmp(argv[i], "-");

		if (is_stdin && has_stdin)
			return error_say(err, -EINVAL, "standard input can be read only once");
		has_stdin |= is_stdin;
		VEC_PUSH(&reading->inputs, argv[i]);
	}
	return 0;
}

// Returns an exit status, or -1 to go on.
static int parse(const struct reader_command *command, struct reading *reading, int argc,
		 char **argv)
{
	struct error err = { 0 };

	for (int option;
	     (option = getopt_long(argc, argv, ":n:o:f:h", command->options, NULL)) >= 0;) {
		if (option == 'h')
			return printf("%s%s", command->help, shared_help) < 0;
		if (option == '?' || option == ':')
			return option_error(command->name, option, argv);
		if (option >= FIRST_READER_OPTION ? command->take_option(reading, option, &err)
						  : take_option(reading, option, &err))
			return usage_error(command->name, &err);
	}
	if (take_inputs(reading, argc, argv, &err) || command->check(reading, &err))
		return usage_error(command->name, &err);
	if (reading->filter_words.count) {
		buffer_put_string(&reading->filter_words, "");
		reading->shown.filter = (const char *)reading->filter_words.items;
	}
	return -1;
}

static int open_outputs(const struct reader_command *command, struct reading *reading,
			struct error *err)
{
	bool is_printed =
		!reading->paths.count || (command->compares && reading->paths.count == 1 &&
					  !strcmp(reading->paths.items[0], "-"));

	if (!reading->paths.count)
		VEC_PUSH(&reading->paths, "-");
	int ret = outputs_create(reading->paths.items, reading->paths.count,
				 reading->format
					 ?: is_printed ? "txt"
						       : NULL,
				 &reading->outputs, err);

	return !ret && command->compares ? outputs_check_comparison(reading->outputs, err) : ret;
}

int reading_load(const char *path, struct profile **out, const char **name, struct error *err)
{
	*name = strcmp(path, "-") ? path : "standard input";
	return profile_load_any(path, out, err);
}

// In a comparison it is enough that one side has it.
static int require_label(const struct reading *reading, const char *key, struct error *err)
{
	int ret = 0;

	for (enum side side = 0; side < SIDE_COUNT && reading->profiles[side]; side++) {
		const struct profile *profile = reading->profiles[side];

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
	struct profile *profile = reading->profiles[side];
	struct presented *presented = &reading->shown.sides[side];
	const struct profile *after = reading->profiles[SIDE_AFTER];
	size_t index;
	int ret = sample_type_choose(after, reading->shown.sample_type, &index, err);

	if (ret)
		return ret;
	sample_type_find(profile, after, index, &index);
	if (reading->shown.sample_type)
		profile->default_sample_type = profile->sample_types.items[index].type;
	filter_by_labels(&reading->filter, profile);
	ret = sample_type_magnitude(profile, index, &presented->whole, err);
	filter_by_frames(&reading->filter, profile);
	presented->profile = profile;
	if (!profile_sample_count(profile))
		log_warning("%s has no samples%s", presented->name,
			    reading->shown.filter ? " that pass the filters" : "");
	return ret ? error_wrap(err, ret, "%s", presented->name) : 0;
}

int reading_run(const struct reader_command *command, int argc, char **argv)
{
	AUTO(reading_free) struct reading reading = { 0 };
	struct error err = { 0 };

	// For the widths of characters, and what `.` is in an expression.
	setlocale(LC_CTYPE, "");
	int status = parse(command, &reading, argc, argv);

	if (status >= 0)
		return status;
	int ret = open_outputs(command, &reading, &err);

	if (ret == -EINVAL)
		return usage_error(command->name, &err);
	ret = ret ?: command->load(&reading, &err);
	ret = ret ?: check_labels(&reading, &err);
	for (enum side side = 0; !ret && side < SIDE_COUNT && reading.profiles[side]; side++)
		ret = narrow(&reading, side, &err);
	if (ret) {
		log_error(&err);
		return EXIT_FAILURE;
	}
	outputs_let_reader_leave(reading.outputs);
	return outputs_present(reading.outputs, &reading.shown) ? EXIT_FAILURE : EXIT_SUCCESS;
}
