// sonde report: prints or converts profiles.
#include "cli/command.h"
#include "cli/disassembly.h"
#include "cli/reading.h"
#include "profile/sample_types.h"

enum {
	OPTION_TREE = FIRST_READER_OPTION,
	OPTION_TIMELINE,
	OPTION_SOURCE,
	OPTION_DISASSEMBLE,
	OPTION_DEBUG_DIR,
};

static const char help[] =
	"usage: sonde report [FILE|DIR]... [OPTION]...\n"
	"\n"
	"Prints where the time went, or converts to another format. FILE is pprof, OTLP, folded\n"
	"stacks or the text of `perf script`, or - for standard input. Several are added up, and\n"
	"the default is " DEFAULT_PROFILE ".\n"
	"DIR is the folder of `sonde agent`, and stands for its windows.\n"
	"\n"
	"      --tree              the call tree instead of a table\n"
	"      --timeline          the total over time, and the bursts with their functions\n"
	"      --source REGEX      the source of these functions, with the time of each line\n"
	"      --disassemble REGEX  their instructions, with the time of each\n"
	"      --debug-dir DIR     look for their binaries here too; may be repeated\n";

static int take_option(struct reading *reading, int option, const char *value, struct error *err)
{
	reading->shown.as_tree |= option == OPTION_TREE;
	reading->shown.as_timeline |= option == OPTION_TIMELINE;
	if (option == OPTION_SOURCE && patterns_add(&reading->shown.source, value, err))
		return error_wrap(err, -EINVAL, "--source");
	if (option == OPTION_DISASSEMBLE && patterns_add(&reading->disassemble, value, err))
		return error_wrap(err, -EINVAL, "--disassemble");
	if (option != OPTION_DEBUG_DIR)
		return 0;
	VEC_PUSH(&reading->debug_dirs, value);
	return worker_check_debug_dir(value, err);
}

static int check(struct reading *reading, struct error *err)
{
	struct presentation *shown = &reading->shown;
	bool by_other = shown->by && strcmp(shown->by, "function") != 0;

	if (by_other + shown->as_tree + shown->as_timeline + (shown->source.count > 0) +
		    (reading->disassemble.count > 0) >
	    1)
		return error_say(err, -EINVAL,
				 "--by, --tree, --timeline, --source and --disassemble are five "
				 "reports: pick one");
	// Only a tree can be inverted.
	shown->as_tree |= shown->inverted && !by_other;
	if (!reading->inputs.count)
		VEC_PUSH(&reading->inputs, DEFAULT_PROFILE);
	reading->sides[SIDE_AFTER].paths = reading->inputs.items;
	reading->sides[SIDE_AFTER].count = reading->inputs.count;
	return 0;
}

static int prepare(struct reading *reading, struct error *err)
{
	const struct profile *profile = reading->loaded[SIDE_AFTER].profile;
	const struct symbolizer_options naming = { reading->debug_dirs.items,
						   reading->debug_dirs.count, .files_only = true };
	size_t index;

	if (!reading->disassemble.count)
		return 0;
	reading->shown.listing = &reading->listing;
	return sample_type_choose(profile, reading->shown.sample_type, &index, err)
		       ?: disassembly_make(profile, index, &reading->disassemble, &naming,
					   &reading->listing, err);
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		READING_LONG_OPTIONS,
		{ "tree", no_argument, NULL, OPTION_TREE },
		{ "timeline", no_argument, NULL, OPTION_TIMELINE },
		{ "source", required_argument, NULL, OPTION_SOURCE },
		{ "disassemble", required_argument, NULL, OPTION_DISASSEMBLE },
		{ "debug-dir", required_argument, NULL, OPTION_DEBUG_DIR },
		{ 0 },
	};
	static const struct reader_command command = { help,  options, take_option,
						       check, prepare, .compares = false };

	return reading_run(&command, argc, argv);
}

const struct command report_command = {
	.name = "report",
	.summary = "print a profile, or convert it to a flame graph or another format",
	.run = run,
};
