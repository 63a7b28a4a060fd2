#include "cli/command_line.h"

#include "cli/command.h"
#include "tests/unit/files.h"

#define LIST(...) ((const char *[]){ __VA_ARGS__, NULL })

static int take(void *context, int option, const char *value, struct error *err)
{
	(void)context;
	return option == 'o' ? error_say(err, -EINVAL, "'%s' will not do", value) : 0;
}

static void complains(const char **arguments, const char *expected)
{
	static const struct option options[] = {
		{ "all", no_argument, NULL, 'a' },
		{ "stats", required_argument, NULL, 256 },
		{ "threads", no_argument, NULL, 257 },
		{ 0 },
	};
	static const struct command_line line = { "+:ao:", options, .take = take };
	char *argv[8] = { "record" };
	int argc = 1;

	while (*arguments)
		argv[argc++] = (char *)*arguments++;
	optind = 0;
	unlink("log");
	int saved = divert(STDERR_FILENO, "log");
	int status = command_line_read(&line, NULL, argc, argv);

	restore(STDERR_FILENO, saved);
	AUTO_FREE char *text =
		mem_printf("sonde: %s\n  `sonde record --help` lists the options.\n", expected);

	assert_int_equal(status, EXIT_USAGE);
	assert_new_string(file_text("log"), text);
}

TEST(the_wrong_option_is_the_one_named)
{
	complains(LIST("-z"), "record has no option -z");
	complains(LIST("--nothing=1"), "record has no option --nothing");
	complains(LIST("--stats=x", "-za"), "record has no option -z");
	complains(LIST("-ao", "x"), "'x' will not do");
	complains(LIST("-ao"), "-o needs a value");
	complains(LIST("--stats"), "--stats needs a value");
	complains(LIST("--threads=2"), "--threads takes no value");
	complains(LIST("--all=1", "-a"), "--all takes no value");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		folder_test(the_wrong_option_is_the_one_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
