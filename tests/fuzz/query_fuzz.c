// The query of a request to the agent, once libmicrohttpd has decoded it.
#include "agent/query.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = input_text(data, size);
	struct http_request request = { .bad_escape = "" };
	struct query query = { 0 };
	struct error err = { 0 };

	for (char *rest = text, *value; (value = strsep(&rest, "&"));) {
		const char *key = strsep(&value, "=");

		VEC_PUSH(&request.arguments, { key, value ?: "" });
	}
	REQUIRE(!query_parse(&request, &query, &err) || err.message[0]);
	REQUIRE(query.seconds <= MAX_QUERY_SECONDS &&
		query.filter.labels.count <= MAX_QUERY_LABELS);
	for (size_t use = 0; use < PATTERN_USES; use++)
		REQUIRE(!query.filter.patterns[use].count);
	VEC_FOREACH(label, &query.filter.labels) {
		touch_text(label->key);
		touch_text(label->value);
	}
	filter_free(&query.filter);
	VEC_FREE(&request.arguments);
	return 0;
}
