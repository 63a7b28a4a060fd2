// What the agent finds in its folder: a file's name, or a window that waits to be pushed.
#include "agent/push_parts.h"
#include "agent/window_name.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = input_text(data, size);
	AUTO(push_parts_free) struct push_parts parts = { 0 };
	struct label_pairs fixed = { &(struct label_pair){ "comm", "fixed" }, 1, 1 };
	struct window_name name;

	if (window_name_parse(text, SPOOLED_SUFFIX, &name))
		REQUIRE(!strcmp(window_name_format(&name, SPOOLED_SUFFIX).text, text));
	push_parts_make(&parts, data, size, &fixed, NULL);
	return 0;
}
