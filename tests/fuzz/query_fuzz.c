// The query of a request to the agent.
#include "agent/query.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = input_text(data, size);
	AUTO(query_free) struct query query = { 0 };
	struct error err = { 0 };

	if (query_parse(text, &query, &err)) {
		REQUIRE(err.message[0]);
		return 0;
	}
	REQUIRE(query.seconds <= MAX_QUERY_SECONDS &&
		query.filter.labels.count <= MAX_QUERY_LABELS);
	REQUIRE(!query.filter.focus.count && !query.filter.ignore.count);
	VEC_FOREACH(label, &query.filter.labels) {
		touch_text(label->key);
		touch_text(label->value);
	}
	return 0;
}
