#include "agent/query.h"

#include <math.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/text.h"

#define MAX_PAGE_SECONDS 1000000000
#define MAX_TIME_SECONDS 9e9

static bool label_is_own(const char *key)
{
	static const char *const own[] = { "comm",    "process",      "thread",	   "pid",
					   "tid",     "cgroup",	      "container", "container_id",
					   "image",   "pod",	      "namespace", "unit",
					   "service", "trace_id",     "span_id",   "event",
					   "state",   "wait",	      "idle",	   "waker",
					   "memory",  LABEL_TRUNCATED };

	for (size_t i = 0; i < ARRAY_LEN(own); i++) {
		if (!strcmp(key, own[i]))
			return true;
	}
	return false;
}

static int take_seconds(const char *value, unsigned long most, struct query *query,
			struct error *err)
{
	size_t digits = strspn(value, "0123456789");
	unsigned long seconds = digits && !value[digits] ? strtoul(value, NULL, 10) : 0;

	if (!seconds || seconds > most)
		return error_say(err, -EINVAL,
				 "seconds takes a whole number from 1 to %lu, not '%.40s'", most,
				 value);
	query->seconds = (uint32_t)seconds;
	return 0;
}

static int64_t *find_end(struct query *query, const char *key)
{
	bool is_base = text_starts_with(key, "base_");
	struct time_range *range = &query->ranges[is_base ? SIDE_BEFORE : SIDE_AFTER];

	key += is_base ? strlen("base_") : 0;
	query->compares |= is_base;
	return !strcmp(key, "since")   ? &range->since_ms
	       : !strcmp(key, "until") ? &range->until_ms
				       : NULL;
}

static int take_time(const char *key, const char *value, int64_t *out, struct error *err)
{
	char *end;
	double seconds = strtod(value, &end);

	if (end == value || *end || !(seconds >= 0 && seconds < MAX_TIME_SECONDS))
		return error_say(err, -EINVAL,
				 "%s takes seconds since 1970, such as 1769829120.250, not '%.40s'",
				 key, value);
	*out = llround(1000 * seconds);
	return 0;
}

static int check_ranges(const struct query *query, struct error *err)
{
	const struct time_range *base = &query->ranges[SIDE_BEFORE];

	if (query->seconds && query->ranges[SIDE_AFTER].since_ms != INT64_MIN)
		return error_say(err, -EINVAL,
				 "seconds and since both say where the range begins: give one");
	if (query->compares && (base->since_ms == INT64_MIN || base->until_ms == INT64_MAX))
		return error_say(err, -EINVAL, "base_since and base_until go together");
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		if (query->ranges[side].since_ms >= query->ranges[side].until_ms)
			return error_say(err, -EINVAL, "%s must be before %s",
					 side ? "base_since" : "since",
					 side ? "base_until" : "until");
	}
	return 0;
}

static int take_argument(const char *key, const char *value, bool is_page, struct query *query,
			 struct error *err)
{
	int64_t *end = is_page ? find_end(query, key) : NULL;

	if (end)
		return take_time(key, value, end, err);
	if (!strcmp(key, "seconds"))
		return take_seconds(value, is_page ? MAX_PAGE_SECONDS : MAX_QUERY_SECONDS, query,
				    err);
	if (!label_is_own(key) && strcmp(key, "label") != 0) {
		error_say(err, -EINVAL, "there is no parameter '%.40s'", key);
		return error_remedy(err, -EINVAL,
				    "There are seconds=N, %slabel=KEY=VALUE, and sonde's own "
				    "labels, as in container=web.",
				    is_page ? "since, until, base_since, base_until, " : "");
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
	query->ranges[SIDE_AFTER] = query->ranges[SIDE_BEFORE] =
		(struct time_range){ INT64_MIN, INT64_MAX };
	query->now_ms = (int64_t)(clock_ns(CLOCK_REALTIME) / NS_PER_MS);
	VEC_FOREACH(argument, &request->arguments)
		ret = ret
			      ?: take_argument(argument->key, argument->value, request->is_page,
					       query, err);
	return ret ?: check_ranges(query, err);
}
