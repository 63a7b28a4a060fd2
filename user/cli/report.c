// sonde report: prints or converts profiles.
#include <sys/stat.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/numbers.h"
#include "cli/command.h"
#include "cli/reading.h"
#include "profile/fractions.h"
#include "store/stored_windows.h"

enum {
	OPTION_TREE = FIRST_READER_OPTION,
	OPTION_SOURCE,
	OPTION_SOURCE_DIR,
	OPTION_SINCE,
	OPTION_UNTIL,
};

static const char help[] =
	"usage: sonde report [FILE|DIR]... [OPTION]...\n"
	"\n"
	"Prints where the time went, or converts to another format. FILE is pprof or folded\n"
	"stacks, - for standard input, and " DEFAULT_PROFILE " by default. Several are added up.\n"
	"DIR is the folder of `sonde agent`, and stands for its windows.\n"
	"\n"
	"      --since TIME        only windows from then on: 15m ago, 03:12, '2026-01-31 03:12'\n"
	"      --until TIME        and up to then; a time is local unless Z or an offset follows\n"
	"      --tree              the call tree instead of a table\n"
	"      --source REGEX      the source of these functions, with the time of each line\n"
	"      --source-dir DIR    look for source files here; may be repeated\n";

static bool is_folder(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISDIR(status.st_mode);
}

static int take_option(struct reading *reading, int option, const char *value, struct error *err)
{
	if (option == OPTION_SINCE || option == OPTION_UNTIL) {
		*(option == OPTION_SINCE ? &reading->since : &reading->until) = value;
		return 0;
	}
	if (option == OPTION_TREE) {
		reading->shown.as_tree = true;
		return 0;
	}
	if (option == OPTION_SOURCE) {
		int ret = patterns_add(&reading->shown.source, value, err);

		return ret ? error_wrap(err, ret, "--source") : 0;
	}
	if (!is_folder(value))
		return error_say(err, -EINVAL, "--source-dir takes a folder, and %s is none",
				 value);
	VEC_PUSH(&reading->shown.source_dirs, value);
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
	return time_range_parse(reading->since, reading->until,
				(int64_t)(clock_ns(CLOCK_REALTIME) / NS_PER_MS), &reading->range,
				err);
}

static int add_file(const struct reading *reading, const char *path, struct merger *merger,
		    size_t *count, struct error *err)
{
	AUTO_DESTROY(profile) struct profile *profile = NULL;
	const char *name;
	int ret = reading_load(path, &profile, &name, err);

	if (ret)
		return ret;
	if (!profile->time_ns && (reading->since || reading->until)) {
		log_warning("%s does not say when it was recorded; it is left out", name);
		return 0;
	}
	if (!time_range_meets(reading->range, profile->time_ns / (int64_t)NS_PER_MS,
			      MAX(profile->duration_ns, 0) / (int64_t)NS_PER_MS))
		return 0;
	++*count;
	if (merger->sum)
		fractions_match(merger->sum, profile);
	ret = merger_add(merger, profile, err);
	return ret ? error_wrap(err, ret, "cannot add %s to the files before it", name) : 0;
}

static int load_sum(struct reading *reading, struct error *err)
{
	AUTO(merger_free) struct merger merger = { 0 };
	bool has_folder = false;
	size_t count = 0;

	VEC_FOREACH(path, &reading->inputs) {
		bool is_store = strcmp(*path, "-") != 0 && is_folder(*path);
		int ret = is_store ? stored_windows_add(*path, reading->range, &merger, &count, err)
				   : add_file(reading, *path, &merger, &count, err);

		// Of several hosts' folders, some may have nothing from that time.
		if (ret == -ENODATA && is_store && reading->inputs.count > 1) {
			log_warning("%s", err->message);
			*err = (struct error){ 0 };
		} else if (ret) {
			return ret;
		}
		has_folder |= is_store;
	}
	if (!count) {
		error_say(err, -ENODATA, "no profile is from that time");
		return error_remedy(err, -ENODATA,
				    "Without --since and --until a report gives its time.");
	}
	snprintf(reading->title, sizeof(reading->title), "%zu %s%s", count,
		 has_folder ? "window" : "file", count == 1 ? "" : "s");
	reading->shown.sides[SIDE_AFTER].name = reading->title;
	reading->profiles[SIDE_AFTER] = TAKE(merger.sum);
	return 0;
}

static int load(struct reading *reading, struct error *err)
{
	const char *path = reading->inputs.items[0];

	if (reading->inputs.count > 1 || reading->since || reading->until || is_folder(path))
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
		{ "since", required_argument, NULL, OPTION_SINCE },
		{ "until", required_argument, NULL, OPTION_UNTIL },
		{ 0 },
	};
	static const struct reader_command command = { help,  options, take_option,
						       check, load,    .compares = false };

	return reading_run(&command, argc, argv);
}

const struct command report_command = {
	.name = "report",
	.summary = "print a profile, or convert it to a flame graph or another format",
	.run = run,
};
