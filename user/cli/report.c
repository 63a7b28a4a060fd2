// sonde report: prints or converts profiles.
#include "cli/command.h"
#include "cli/reading.h"

enum {
	OPTION_TREE = FIRST_READER_OPTION,
	OPTION_TIMELINE,
	OPTION_SOURCE,
};

static const char help[] =
	"usage: sonde report [FILE|DIR]... [OPTION]...\n"
	"\n"
	"Prints where the time went, or converts to another format. FILE is pprof or folded\n"
	"stacks, - for standard input, and " DEFAULT_PROFILE " by default. Several are added up.\n"
	"DIR is the folder of `sonde agent`, and stands for its windows.\n"
	"\n"
	"      --tree              the call tree instead of a table\n"
	"      --timeline          the total over time, and the bursts with their functions\n"
	"      --source REGEX      the source of these functions, with the time of each line\n";

static int take_option(struct reading *reading, int option, const char *value, struct error *err)
{
	reading->shown.as_tree |= option == OPTION_TREE;
	reading->shown.as_timeline |= option == OPTION_TIMELINE;
	int ret = option == OPTION_SOURCE ? patterns_add(&reading->shown.source, value, err) : 0;

	return ret ? error_wrap(err, ret, "--source") : 0;
}

static int check(struct reading *reading, struct error *err)
{
	struct presentation *shown = &reading->shown;
	bool by_other = shown->by && strcmp(shown->by, "function") != 0;

	if (by_other + shown->as_tree + shown->as_timeline + (shown->source.count > 0) > 1)
		return error_say(
			err, -EINVAL,
			"--by, --tree, --timeline and --source are four reports: pick one");
	// Only a tree can be inverted.
	shown->as_tree |= shown->inverted && !by_other;
	if (!reading->inputs.count)
		VEC_PUSH(&reading->inputs, DEFAULT_PROFILE);
	reading->sides[SIDE_AFTER].paths = reading->inputs.items;
	reading->sides[SIDE_AFTER].count = reading->inputs.count;
	return 0;
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		READING_LONG_OPTIONS,
		{ "tree", no_argument, NULL, OPTION_TREE },
		{ "timeline", no_argument, NULL, OPTION_TIMELINE },
		{ "source", required_argument, NULL, OPTION_SOURCE },
		{ 0 },
	};
	static const struct reader_command command = { help, options, take_option, check,
						       .compares = false };

	return reading_run(&command, argc, argv);
}

const struct command report_command = {
	.name = "report",
	.summary = "print a profile, or convert it to a flame graph or another format",
	.run = run,
};
