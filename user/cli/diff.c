// sonde diff: what changed between two profiles.
#include <sys/stat.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/reading.h"
#include "profile/labels.h"

#define DEFAULT_MIN_PERCENT 1
#define MAX_LIMIT_PERCENT 10000

enum {
	OPTION_ABSOLUTE = FIRST_READER_OPTION,
	OPTION_BASE_SINCE,
	OPTION_BASE_UNTIL,
	OPTION_BEFORE,
	OPTION_AFTER,
	OPTION_FAIL_ABOVE,
};

static const char help[] =
	"usage: sonde diff BEFORE AFTER [OPTION]...\n"
	"       sonde diff FILE|DIR --since A --until B --base-since C --base-until D [OPTION]...\n"
	"       sonde diff --before FILE... --after FILE... [--fail-above PERCENT] [OPTION]...\n"
	"\n"
	"Shows what takes more and what less, as a table or a differential flame graph. Each file\n"
	"is one that `sonde report` reads, or - for standard input. DIR is the folder of\n"
	"`sonde agent`. Functions are matched by name.\n"
	"\n"
	"      --absolute          compare the values, not their shares of each profile\n"
	"      --base-since TIME   as --since and --until, for what is compared with. Without "
	"these\n"
	"      --base-until TIME   two, --since and --until hold for both files\n"
	"      --before FILE       several runs of the same work, before a change and after it. "
	"Their\n"
	"      --after FILE        spread gives the noise, and the table is Markdown\n"
	"      --fail-above PERCENT  exit with 3 if something grew by more, and beyond its noise.\n"
	"                          Rows below --min-percent (1) are not judged\n";

static int take_option(struct reading *reading, int option, const char *value, struct error *err)
{
	reading->shown.is_absolute |= option == OPTION_ABSOLUTE;
	if (option == OPTION_BASE_SINCE)
		reading->sides[SIDE_BEFORE].since.value = value;
	if (option == OPTION_BASE_UNTIL)
		reading->sides[SIDE_BEFORE].until.value = value;
	if (option == OPTION_BEFORE || option == OPTION_AFTER) {
		reading->side_of_operands = option == OPTION_BEFORE ? SIDE_BEFORE : SIDE_AFTER;
		if (text_starts_with(value, "--"))
			return error_say(err, -EINVAL, "--%s needs a file",
					 option == OPTION_BEFORE ? "before" : "after");
		reading_take_operand(reading, value);
	}
	if (option != OPTION_FAIL_ABOVE)
		return 0;
	return reading_parse_percent("--fail-above", value, MAX_LIMIT_PERCENT,
				     &reading->limit_percent, err);
}

static bool is_same_file(const char *a, const char *b)
{
	struct stat left;
	struct stat right;

	return !stat(a, &left) && !stat(b, &right) && S_ISREG(left.st_mode) &&
	       left.st_dev == right.st_dev && left.st_ino == right.st_ino;
}

static int take_runs(struct reading *reading, enum side side, struct error *err)
{
	const char *const *paths = reading->runs[side].items;
	const char *option = side == SIDE_BEFORE ? "--before" : "--after";

	if (!reading->runs[side].count)
		return error_say(err, -EINVAL, "%s FILE... is missing", option);
	reading->sides[side].paths = paths;
	reading->sides[side].count = reading->runs[side].count;
	// A run that counts twice would hide the spread.
	for (size_t i = 0; i < reading->runs[side].count; i++) {
		for (size_t earlier = 0; earlier < i; earlier++) {
			if (is_same_file(paths[earlier], paths[i]))
				return error_say(err, -EINVAL, "%s has %s twice", option, paths[i]);
		}
	}
	return 0;
}

static int check(struct reading *reading, struct error *err)
{
	struct inputs *before = &reading->sides[SIDE_BEFORE];
	struct inputs *after = &reading->sides[SIDE_AFTER];
	bool has_base = before->since.value || before->until.value;
	size_t count = reading->inputs.count;
	bool has_lists = reading->side_of_operands != SIDE_COUNT;

	reading->shown.compares_ranges = has_base;
	if (!has_base)
		*before = *after;
	before->are_runs = after->are_runs = has_lists || reading->limit_percent >= 0;
	if (has_lists && count > reading->runs[SIDE_BEFORE].count + reading->runs[SIDE_AFTER].count)
		return error_say(err, -EINVAL, "%s follows neither --before nor --after",
				 reading->inputs.items[0]);
	if (has_lists)
		return take_runs(reading, SIDE_BEFORE, err) ?: take_runs(reading, SIDE_AFTER, err);
	if (count != 2 && !(count == 1 && has_base)) {
		error_say(err, -EINVAL, "diff takes two profiles, BEFORE and AFTER, not %zu",
			  count);
		return count == 1
			       ? error_remedy(
					 err, -EINVAL,
					 "--base-since and --base-until compare two ranges of one.")
			       : -EINVAL;
	}
	if (count == 1 && !strcmp(reading->inputs.items[0], "-"))
		return error_say(err, -EINVAL, "standard input can be read only once");
	before->paths = reading->inputs.items;
	after->paths = VEC_LAST(&reading->inputs);
	before->count = after->count = 1;
	return 0;
}

static int prepare(struct reading *reading, struct error *err)
{
	struct presentation *shown = &reading->shown;
	const char *by = shown->by ?: "function";
	const struct gate_options options = {
		{ [SIDE_BEFORE] = reading->sides[SIDE_BEFORE].count,
		  [SIDE_AFTER] = reading->sides[SIDE_AFTER].count },
		tally_by_word(by),
		label_key_meant(shown->sides[SIDE_AFTER].profile, by),
		shown->by_total,
		shown->min_percent > 0 ? shown->min_percent : DEFAULT_MIN_PERCENT,
		reading->limit_percent,
	};
	AUTO(view_free) struct view view = { 0 };

	if (!reading->sides[SIDE_AFTER].are_runs)
		return 0;
	if (options.runs[SIDE_BEFORE] + options.runs[SIDE_AFTER] == SIDE_COUNT)
		log_warning(
			"one run a side does not show how runs differ, so the noise is only that "
			"of sampling. Give several with --before and --after.");
	shown->gate = &reading->gate;
	return presentation_view(shown, &view, err)
		       ?: gate_judge(&reading->gate, &view, &options, err);
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		READING_LONG_OPTIONS,
		{ "absolute", no_argument, NULL, OPTION_ABSOLUTE },
		{ "base-since", required_argument, NULL, OPTION_BASE_SINCE },
		{ "base-until", required_argument, NULL, OPTION_BASE_UNTIL },
		{ "before", required_argument, NULL, OPTION_BEFORE },
		{ "after", required_argument, NULL, OPTION_AFTER },
		{ "fail-above", required_argument, NULL, OPTION_FAIL_ABOVE },
		{ 0 },
	};
	static const struct reader_command command = { help,  options, take_option,
						       check, prepare, .compares = true };

	return reading_run(&command, argc, argv);
}

const struct command diff_command = {
	.name = "diff",
	.summary = "show what got slower and faster between two profiles",
	.run = run,
};
