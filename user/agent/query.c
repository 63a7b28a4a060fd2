#include "agent/query.h"

#include <ctype.h>

#include "base/numbers.h"

bool label_is_own(const char *key)
{
	static const char *const own[] = { "comm",  "process", "thread",    "pid",
					   "tid",   "cgroup",  "container", "container_id",
					   "image", "pod",     "namespace", LABEL_TRUNCATED };

	for (size_t i = 0; i < ARRAY_LEN(own); i++) {
		if (!strcmp(key, own[i]))
			return true;
	}
	return false;
}

// In place.
static int decode(char *text, struct error *err)
{
	char *out = text;

	for (const char *at = text; *at; at++, out++) {
		if (*at != '%') {
			*out = (char)(*at == '+' ? ' ' : *at);
			continue;
		}
		bool is_hex = isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]);
		long byte = is_hex ? strtol((char[]){ at[1], at[2], 0 }, NULL, 16) : 0;

		if (!byte) {
			error_say(err, -EINVAL, "'%.3s' stands for no character", at);
			return error_remedy(err, -EINVAL, "Write a percent sign as %%25.");
		}
		*out = (char)byte;
		at += 2;
	}
	*out = '\0';
	return 0;
}

static int take_seconds(const char *value, struct query *query, struct error *err)
{
	size_t digits = strspn(value, "0123456789");
	unsigned long seconds = digits && !value[digits] ? strtoul(value, NULL, 10) : 0;

	if (!seconds || seconds > MAX_QUERY_SECONDS)
		return error_say(err, -EINVAL,
				 "seconds takes a whole number from 1 to %d, not '%.40s'",
				 MAX_QUERY_SECONDS, value);
	query->seconds = (uint32_t)seconds;
	return 0;
}

static int take_pair(char *key, struct query *query, struct error *err)
{
	char *value = strchrnul(key, '=');

	if (*value)
		*value++ = '\0';
	int ret = decode(value, err) ?: decode(key, err);

	if (ret || !strcmp(key, "seconds"))
		return ret ?: take_seconds(value, query, err);
	if (!label_is_own(key) && strcmp(key, "label") != 0) {
		error_say(err, -EINVAL, "there is no parameter '%.40s'", key);
		return error_remedy(err, -EINVAL,
				    "There are seconds=N, label=KEY=VALUE, and sonde's own labels, "
				    "as in container=web.");
	}
	if (query->filter.labels.count == MAX_QUERY_LABELS)
		return error_say(err, -EINVAL, "a request can have at most %d labels",
				 MAX_QUERY_LABELS);
	AUTO_FREE char *pair = label_is_own(key) ? mem_printf("%s=%s", key, value) : NULL;

	return filter_add_label(&query->filter, pair ?: value, err);
}

int query_parse(const char *text, struct query *query, struct error *err)
{
	AUTO_FREE char *copy = mem_strdup(text);
	int ret = 0;

	for (char *rest = copy, *pair; !ret && (pair = strsep(&rest, "&"));) {
		if (*pair)
			ret = take_pair(pair, query, err);
	}
	return ret;
}

void query_free(struct query *query)
{
	filter_free(&query->filter);
}
