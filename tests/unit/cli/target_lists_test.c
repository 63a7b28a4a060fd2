#include "cli/target_lists.h"

#include "cli/capture_arguments.h"
#include "format/print.h"
#include "tests/unit/files.h"

#define LIST(...) ((const char *[]){ __VA_ARGS__, NULL })
#define LAUNCHES "+:" CAPTURE_SHORT_OPTIONS
#define LAUNCHES_NOTHING ":" CAPTURE_SHORT_OPTIONS

static int take(void *arguments, int option, const char *value, struct error *err)
{
	return capture_arguments_take(arguments, option, value, err);
}

static void print_texts(struct buffer *out, const char *kind, const struct text_list *texts)
{
	VEC_FOREACH(text, texts)
		print_format(out, "%s(%s) ", kind, *text);
}

// The targets and the operands, or "refused". Messages go to the file `log`.
static char *parsed(const char *short_options, const char **words)
{
	static const struct option options[] = { CAPTURE_LONG_OPTIONS, { 0 } };
	const struct command_line line = { short_options, options, .take = take };
	AUTO(capture_arguments_free) struct capture_arguments arguments = { 0 };
	const struct selection_options *selection = &arguments.options.targets.selection;
	struct buffer out = { 0 };
	char *argv[16] = { "record" };
	int argc = 1;

	while (*words)
		argv[argc++] = (char *)*words++;
	optind = 0;
	unlink("log");
	int saved = divert(STDERR_FILENO, "log");
	int status = command_line_read(&line, &arguments, argc, argv);

	restore(STDERR_FILENO, saved);
	if (status != GO_ON)
		return mem_strdup("refused");
	VEC_FOREACH(pid, &arguments.pids)
		print_format(&out, "pid(%u) ", *pid);
	print_texts(&out, "cgroup", &selection->cgroups);
	print_texts(&out, "container", &selection->containers);
	print_texts(&out, "pod", &selection->pods);
	if (cpu_set_count(&arguments.options.sampler.cpus))
		print_format(&out, "cpus(%d) ",
			     (int)cpu_set_count(&arguments.options.sampler.cpus));
	print_text(&out, "--");
	for (int i = optind; i < argc; i++)
		print_format(&out, " %s", argv[i]);
	return print_finish(&out);
}

TEST(numbers_after_a_pid_are_pids)
{
	for (const char **kind = LIST(LAUNCHES, LAUNCHES_NOTHING); *kind; kind++) {
		assert_new_string(parsed(*kind, LIST("--pid", "12", "34", "56", "-F", "9")),
				  "pid(12) pid(34) pid(56) --");
		assert_new_string(parsed(*kind, LIST("-vp12", "34", "sleep", "5")),
				  "pid(12) pid(34) -- sleep 5");
		assert_new_string(parsed(*kind, LIST("--pid=12\n34 56\n")),
				  "pid(12) pid(34) pid(56) --");
		assert_new_string(parsed(*kind, LIST("-p", "12", "--", "34")), "pid(12) -- 34");
		assert_new_string(parsed(*kind, LIST("-p", "12", "7z")), "pid(12) -- 7z");
		assert_new_string(parsed(*kind, LIST("-p", "12", "0")), "refused");
		assert_new_string(parsed(*kind, LIST("-C", "0", "2-3")), "cpus(3) --");
		assert_new_string(parsed(*kind, LIST("-F", "9", "9")), "-- 9");
	}
}

TEST(names_go_on_until_one_is_a_program)
{
	assert_int_equal(mkdir("bin", 0777) || mkdir("group", 0777) || setenv("PATH", "bin", 1), 0);
	put_text("bin/nginx", "");
	assert_new_string(parsed(LAUNCHES, LIST("--cgroup", "/a", "./group", "nginx", "/b")),
			  "cgroup(/a) cgroup(./group) -- nginx /b");
	assert_new_string(parsed(LAUNCHES, LIST("--container", "web", "0a1b", "bin/nginx")),
			  "container(web) container(0a1b) -- bin/nginx");
	assert_new_string(file_text("log"), "");
	assert_new_string(parsed(LAUNCHES, LIST("--container", "web", "nginx")),
			  "container(web) -- nginx");
	AUTO_FREE char *said = file_text("log");

	assert_contains(said, "put --container before it");
	assert_new_string(parsed(LAUNCHES_NOTHING, LIST("--container", "web", "nginx")),
			  "container(web) container(nginx) --");
	assert_new_string(parsed(LAUNCHES, LIST("--pod", "a/b", "c/d")), "pod(a/b) pod(c/d) --");
}

TEST(a_quoted_list_is_split_where_no_name_could_go_on)
{
	assert_new_string(parsed(LAUNCHES, LIST("--container", "a b\nc,d\n")),
			  "container(a) container(b) container(c) container(d) --");
	assert_new_string(parsed(LAUNCHES, LIST("--cgroup", "/a b,c\n/d")),
			  "cgroup(/a b,c) cgroup(/d) --");
	assert_new_string(parsed(LAUNCHES, LIST("--pod", "a/b c")), "refused");
}

TEST(a_command_that_takes_one_pid_is_given_no_more)
{
	static const struct option options[] = { { "pid", required_argument, NULL, 'p' }, { 0 } };

	assert_false(target_list_continues(&(struct command_line){ ":p:", options, .help = { 0 } },
					   'p', "34"));
}

TEST(an_empty_list_is_refused)
{
	assert_new_string(parsed(LAUNCHES, LIST("-p", "\n")), "refused");
	assert_new_string(parsed(LAUNCHES, LIST("--container", " \n")), "refused");
	assert_new_string(parsed(LAUNCHES, LIST("--container", "-F", "9")), "refused");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		folder_test(numbers_after_a_pid_are_pids),
		folder_test(names_go_on_until_one_is_a_program),
		folder_test(a_quoted_list_is_split_where_no_name_could_go_on),
		cmocka_unit_test(a_command_that_takes_one_pid_is_given_no_more),
		folder_test(an_empty_list_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
