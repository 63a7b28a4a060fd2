// sonde diff: what changed between two profiles.
#include "cli/command.h"
#include "cli/reading.h"
#include "profile/fractions.h"
#include "profile/sample_types.h"

enum {
	OPTION_ABSOLUTE = FIRST_READER_OPTION,
};

static const char help[] =
	"usage: sonde diff BEFORE AFTER [OPTION]...\n"
	"\n"
	"Shows what takes more and what less, as a table or a differential flame graph. Each file\n"
	"is pprof or folded stacks, or - for standard input. Functions are matched by name.\n"
	"\n"
	"      --absolute          compare the values, not their shares of each profile\n";

static int take_option(struct reading *reading, int option, const char *value, struct error *err)
{
	(void)value;
	(void)err;
	reading->shown.is_absolute |= option == OPTION_ABSOLUTE;
	return 0;
}

static int check(struct reading *reading, struct error *err)
{
	if (reading->inputs.count != 2)
		return error_say(err, -EINVAL, "diff takes two profiles, BEFORE and AFTER, not %zu",
				 reading->inputs.count);
	return 0;
}

static int load(struct reading *reading, struct error *err)
{
	struct profile **before = &reading->profiles[SIDE_BEFORE];
	struct profile **after = &reading->profiles[SIDE_AFTER];
	struct presented *sides = reading->shown.sides;
	int ret = reading_load(reading->inputs.items[0], before, &sides[SIDE_BEFORE].name, err);

	ret = ret ?: reading_load(reading->inputs.items[1], after, &sides[SIDE_AFTER].name, err);
	if (ret)
		return ret;
	fractions_match(*before, *after);
	ret = sample_types_narrow(*before, *after, err)
		      ?: sample_types_narrow(*after, *before, err);
	return ret ? error_wrap(err, ret, "cannot compare %s with %s", sides[SIDE_BEFORE].name,
				sides[SIDE_AFTER].name)
		   : 0;
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		READING_LONG_OPTIONS,
		{ "absolute", no_argument, NULL, OPTION_ABSOLUTE },
		{ 0 },
	};
	static const struct reader_command command = { help,  options, take_option,
						       check, load,    .compares = true };

	return reading_run(&command, argc, argv);
}

const struct command diff_command = {
	.name = "diff",
	.summary = "show what got slower and faster between two profiles",
	.run = run,
};
