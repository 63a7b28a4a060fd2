#include "agent/query.h"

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

static int take_argument(const char *key, const char *value, struct query *query, struct error *err)
{
	if (!strcmp(key, "seconds"))
		return take_seconds(value, query, err);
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

int query_parse(const struct http_request *request, struct query *query, struct error *err)
{
	int ret = 0;

	if (*request->bad_escape) {
		error_say(err, -EINVAL, "'%s' stands for no character", request->bad_escape);
		return error_remedy(err, -EINVAL, "Write a percent sign as %%25.");
	}
	VEC_FOREACH(argument, &request->arguments)
		ret = ret ?: take_argument(argument->key, argument->value, query, err);
	return ret;
}
