#include "cli/target_lists.h"

#include <ctype.h>
#include <string.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/scope.h"
#include "cli/arguments.h"

// What execvp() searches when PATH is not set.
#define DEFAULT_PATH "/bin:/usr/bin"

static bool is_file(const char *path)
{
	struct stat status;

	return !stat(path, &status) && !S_ISDIR(status.st_mode);
}

static bool names_a_program(const char *word)
{
	AUTO_FREE char *folders = mem_strdup(getenv("PATH") ?: DEFAULT_PATH);
	char *rest = folders;

	if (strchr(word, '/'))
		return is_file(word);
	for (const char *folder; (folder = strsep(&rest, ":"));) {
		AUTO_FREE char *path = mem_printf("%s/%s", *folder ? folder : ".", word);

		if (is_file(path))
			return true;
	}
	return false;
}

static bool is_numbers(const char *word, const char *characters)
{
	return isdigit((unsigned char)*word) && !word[strspn(word, characters)];
}

// A command that cannot choose cgroups takes no lists: `doctor -p` examines one process.
static const char *list_option_name(const struct option *options, int option)
{
	const char *name = "";
	bool takes_lists = false;

	for (; options->name; options++) {
		takes_lists |= !strcmp(options->name, "cgroup");
		if (options->val == option)
			name = options->name;
	}
	return takes_lists ? name : "";
}

static bool starts_command(const char *word, bool follows_container)
{
	if (!follows_container)
		return names_a_program(word);
	if (strchr(word, '/'))
		return true;
	if (!names_a_program(word))
		return false;
	// Containers are often named after their programs, as in `--container redis nginx`.
	log_warning("'%s' is a program, so sonde runs it. If it is a container, put --container "
		    "before it; if not, put -- before it.",
		    word);
	return true;
}

bool target_list_continues(const struct command_line *line, int option, const char *word)
{
	const char *name = list_option_name(line->long_options, option);
	bool is_container = !strcmp(name, "container");
	bool may_launch = line->short_options[0] == '+';

	if (!word || *word == '-')
		return false;
	if (!strcmp(name, "pid"))
		return is_numbers(word, "0123456789," WHITE_SPACE);
	if (!strcmp(name, "cpu"))
		return is_numbers(word, "0123456789,-");
	if (is_container || !strcmp(name, "cgroup") || !strcmp(name, "pod"))
		return !may_launch || !starts_command(word, is_container);
	return false;
}
