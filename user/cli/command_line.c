#include "cli/command_line.h"

#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/nearest.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/perf_habits.h"
#include "cli/target_lists.h"

int failure(const struct error *err)
{
	log_error(err);
	return EXIT_FAILURE;
}

int usage_error(const char *command, struct error *err)
{
	AUTO_FREE char *remedy = mem_strdup(err->remedy);

	error_remedy(err, -EINVAL, "%s%s`sonde %s --help` lists the options.", remedy,
		     *remedy ? " " : "", command);
	log_error(err);
	return EXIT_USAGE;
}

// getopt stays on a group such as -xyz until its last letter, and then argv[optind - 1] is an
// earlier argument.
static bool stopped_inside_group(const char *argument)
{
	if (!argument || argument[0] != '-' || argument[1] == '-' || optopt <= 0 || optopt > 0xff)
		return false;
	const char *letter = strchr(argument + 1, optopt);

	return letter && letter[1];
}

static void suggest(const struct command_line *line, const char *command, const char *option,
		    struct error *err)
{
	const char *habit = perf_habit_of_option(command, option);
	AUTO(nearest_free) struct nearest nearest = { .wanted = option };

	for (const struct option *each = line->long_options; option[1] == '-' && each->name;
	     each++) {
		AUTO_FREE char *name = mem_printf("--%s", each->name);

		nearest_offer(&nearest, name);
	}
	AUTO_FREE char *question = nearest_question(&nearest);

	// usage_error() adds the space.
	error_remedy(err, -EINVAL, "%.*s",
		     (int)(habit ? strlen(habit) : strlen(question) - !!*question),
		     habit ?: question);
}

// `result` is getopt's '?' or ':'.
static int option_error(const struct command_line *line, const char *command, int result,
			char **argv)
{
	const char *last = argv[optind - 1];
	// musl steps past the end of argv when the last option lacks its value.
	bool is_long = last && text_starts_with(last, "--") &&
		       (result == ':' || !stopped_inside_group(argv[optind]));
	AUTO_FREE char *option = is_long ? mem_printf("%.*s", (int)strcspn(last, "="), last)
					 : mem_printf("-%c", optopt);
	struct error err = { 0 };

	if (result == ':')
		error_say(&err, -EINVAL, "%s needs a value", option);
	else if (is_long && optopt)
		error_say(&err, -EINVAL, "%s takes no value", option);
	else
		error_say(&err, -EINVAL, "%s has no option %s", command, option);
	if (result != ':' && !(is_long && optopt))
		suggest(line, command, option, &err);
	return usage_error(command, &err);
}

static int print_help(const struct command_line *line)
{
	for (const char *const *part = line->help; *part; part++) {
		if (fputs(*part, stdout) < 0)
			return EXIT_FAILURE;
	}
	return EXIT_SUCCESS;
}

int command_line_read(const struct command_line *line, void *context, int argc, char **argv)
{
	struct error err = { 0 };
	int option;

	while ((option = getopt_long(argc, argv, line->short_options, line->long_options, NULL)) >=
	       0) {
		if (option == 'h')
			return print_help(line);
		if (option == '?' || option == ':')
			return option_error(line, argv[0], option, argv);
		int ret = line->take(context, option, optarg, &err);

		while (!ret && target_list_continues(line, option, argv[optind]))
			ret = line->take(context, option, argv[optind++], &err);
		if (ret)
			return usage_error(argv[0], &err);
	}
	return GO_ON;
}
