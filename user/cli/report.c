// sonde report: prints or converts profiles.
#include <sys/stat.h>

#include "cli/command.h"
#include "cli/reading.h"
#include "profile/merge.h"

enum {
	OPTION_TREE = FIRST_READER_OPTION,
	OPTION_SOURCE,
	OPTION_SOURCE_DIR,
};

static const char help[] =
	"usage: sonde report [FILE]... [OPTION]...\n"
	"\n"
	"Prints where the time went, or converts to another format. FILE is pprof or folded\n"
	"stacks, - for standard input, and " DEFAULT_PROFILE " by default. Several are added up.\n"
	"\n"
	"      --tree              the call tree instead of a table\n"
	"      --source REGEX      the source of these functions, with the time of each line\n"
	"      --source-dir DIR    look for source files here; may be repeated\n";

static int take_option(struct reading *reading, int option, struct error *err)
{
	struct stat status;

	if (option == OPTION_TREE) {
		reading->shown.as_tree = true;
		return 0;
	}
	if (option == OPTION_SOURCE) {
		int ret = patterns_add(&reading->shown.source, optarg, err);

		return ret ? error_wrap(err, ret, "--source") : 0;
	}
	if (stat(optarg, &status) || !S_ISDIR(status.st_mode))
		return error_say(err, -EINVAL, "--source-dir takes a folder, and %s is none",
				 optarg);
	VEC_PUSH(&reading->shown.source_dirs, optarg);
	return 0;
}

static int check(struct reading *reading, struct error *err)
{
	struct presentation *shown = &reading->shown;
	bool by_other = shown->by && strcmp(shown->by, "function") != 0;

	if (by_other + shown->as_tree + (shown->source.count > 0) > 1)
		return error_say(err, -EINVAL,
				 "--by, --tree and --source are three reports: pick one");
	// Only a tree can be inverted.
	shown->as_tree |= shown->inverted && !by_other;
	if (!reading->inputs.count)
		VEC_PUSH(&reading->inputs, DEFAULT_PROFILE);
	return 0;
}

static int load_sum(struct reading *reading, struct error *err)
{
	static char title[32];
	AUTO(merger_free) struct merger merger = { 0 };

	VEC_FOREACH(path, &reading->inputs) {
		AUTO_DESTROY(profile) struct profile *profile = NULL;
		const char *name;
		int ret = reading_load(*path, &profile, &name, err);

		if (ret)
			return ret;
		ret = merger_add(&merger, profile, err);
		if (ret)
			return error_wrap(err, ret, "cannot add %s to the files before it", name);
	}
	snprintf(title, sizeof(title), "%zu files", reading->inputs.count);
	reading->shown.sides[SIDE_AFTER].name = title;
	reading->profiles[SIDE_AFTER] = TAKE(merger.sum);
	return 0;
}

static int load(struct reading *reading, struct error *err)
{
	const char *path = reading->inputs.items[0];

	if (reading->inputs.count > 1)
		return load_sum(reading, err);
	int ret = reading_load(path, &reading->profiles[SIDE_AFTER],
			       &reading->shown.sides[SIDE_AFTER].name, err);

	if (ret == -ENOENT && !strcmp(path, DEFAULT_PROFILE))
		error_remedy(err, ret,
			     "Name a profile, - for standard input, or run `sonde record`.");
	return ret;
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		READING_LONG_OPTIONS,
		{ "tree", no_argument, NULL, OPTION_TREE },
		{ "source", required_argument, NULL, OPTION_SOURCE },
		{ "source-dir", required_argument, NULL, OPTION_SOURCE_DIR },
		{ 0 },
	};
	static const struct reader_command command = { "report",	 help,	options,
						       take_option,	 check, load,
						       .compares = false };

	return reading_run(&command, argc, argv);
}

const struct command report_command = {
	.name = "report",
	.summary = "print a profile, or convert it to a flame graph or another format",
	.run = run,
};
