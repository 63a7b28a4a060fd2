#include "cli/environment.h"

#include <ctype.h>
#include <strings.h>

#include "base/scope.h"

static char *variable_of(const struct option *option)
{
	char *name = mem_printf("SONDE_%s", option->name);

	for (char *at = name; *at; at++)
		*at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));
	return name;
}

static int take_switch(struct environment_reader *reader, int option, const char *text,
		       struct error *err)
{
	if (!strcmp(text, "1") || !strcasecmp(text, "true") || !strcasecmp(text, "yes"))
		return reader->take(reader->context, option, NULL, err);
	if (!strcmp(text, "0") || !strcasecmp(text, "false") || !strcasecmp(text, "no"))
		return 0;
	return error_say(err, -EINVAL, "it takes 1 or 0, not '%s'", text);
}

static int take_values(struct environment_reader *reader, int option, const char *text,
		       struct error *err)
{
	bool is_list = reader->is_list(option);
	char *rest = mem_strdup(text);
	int ret = 0;

	VEC_PUSH(&reader->copies, rest);
	for (const char *value; !ret && (value = strsep(&rest, is_list ? "," : ""));)
		ret = reader->take(reader->context, option,
				   value + (is_list ? strspn(value, " ") : 0), err);
	return ret;
}

int environment_read(struct environment_reader *reader, const struct option *options,
		     struct error *err)
{
	for (const struct option *option = options; option->name; option++) {
		AUTO_FREE char *name = variable_of(option);
		const char *text = getenv(name);

		if (!text || !*text || !reader->is_wanted(reader->context, option->val))
			continue;
		int ret = (option->has_arg ? take_values : take_switch)(reader, option->val, text,
									err);

		if (ret)
			return error_wrap(err, ret, "%s", name);
	}
	return 0;
}

void environment_reader_free(struct environment_reader *reader)
{
	VEC_FOREACH(copy, &reader->copies)
		free(*copy);
	VEC_FREE(&reader->copies);
}
