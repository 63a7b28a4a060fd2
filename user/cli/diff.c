// sonde diff: what changed between two profiles.
#include "cli/command.h"
#include "cli/reading.h"

enum {
	OPTION_ABSOLUTE = FIRST_READER_OPTION,
	OPTION_BASE_SINCE,
	OPTION_BASE_UNTIL,
};

static const char help[] =
	"usage: sonde diff BEFORE AFTER [OPTION]...\n"
	"       sonde diff FILE|DIR --since A --until B --base-since C --base-until D [OPTION]...\n"
	"\n"
	"Shows what takes more and what less, as a table or a differential flame graph. Each file\n"
	"is pprof or folded stacks, or - for standard input. DIR is the folder of `sonde agent`.\n"
	"Functions are matched by name.\n"
	"\n"
	"      --absolute          compare the values, not their shares of each profile\n"
	"      --base-since TIME   as --since and --until, for what is compared with. Without "
	"these\n"
	"      --base-until TIME   two, --since and --until hold for both files\n";

static int take_option(struct reading *reading, int option, const char *value,
		       struct error *err __attribute__((unused)))
{
	reading->shown.is_absolute |= option == OPTION_ABSOLUTE;
	if (option == OPTION_BASE_SINCE)
		reading->sides[SIDE_BEFORE].since.value = value;
	if (option == OPTION_BASE_UNTIL)
		reading->sides[SIDE_BEFORE].until.value = value;
	return 0;
}

static int check(struct reading *reading, struct error *err)
{
	struct inputs *before = &reading->sides[SIDE_BEFORE];
	struct inputs *after = &reading->sides[SIDE_AFTER];
	bool has_base = before->since.value || before->until.value;
	size_t count = reading->inputs.count;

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
	reading->shown.compares_ranges = has_base;
	if (!has_base)
		*before = *after;
	before->paths = reading->inputs.items;
	after->paths = VEC_LAST(&reading->inputs);
	before->count = after->count = 1;
	return 0;
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		READING_LONG_OPTIONS,
		{ "absolute", no_argument, NULL, OPTION_ABSOLUTE },
		{ "base-since", required_argument, NULL, OPTION_BASE_SINCE },
		{ "base-until", required_argument, NULL, OPTION_BASE_UNTIL },
		{ 0 },
	};
	static const struct reader_command command = { help, options, take_option, check,
						       .compares = true };

	return reading_run(&command, argc, argv);
}

const struct command diff_command = {
	.name = "diff",
	.summary = "show what got slower and faster between two profiles",
	.run = run,
};
