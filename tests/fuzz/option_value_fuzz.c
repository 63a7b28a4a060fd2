// The value of an option, given to the parser of each kind of value.
#include "cli/arguments.h"
#include "cli/time_arguments.h"
#include "http/client.h"
#include "tests/fuzz/fuzz.h"

#define NOW_MS 1800000000000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = input_text(data, size);
	AUTO_VEC struct number_list pids = { 0 };
	AUTO_FREE char *url = NULL;
	struct error err = { 0 };
	struct time_range range;
	uint64_t value;
	const struct time_option given = { "--until", text };
	const struct time_origins origins = { NOW_MS, NOW_MS - 1000 };

	REQUIRE(parse_number("-F", text, 1, 99, &value, &err) || (value >= 1 && value <= 99));
	REQUIRE(parse_time("-d", text, &value, &err) || value);
	parse_size("--max-disk", text, &value, &err);
	parse_pids("-p", text, &pids, &err);
	if (!http_url_parse("push", text, "/path", &url, &err))
		http_url_kind(url);
	if (!time_range_parse(given, (struct time_option){ 0 }, origins, &range, &err))
		time_text_of(range.since_ms);
	if (!time_range_parse((struct time_option){ "--since", "15m" }, given, origins, &range,
			      &err))
		REQUIRE(range.since_ms <= range.until_ms);
	return 0;
}
