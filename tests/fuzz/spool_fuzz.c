// What the agent finds in its folder: a file's name, or a window that waits to be pushed.
#include "export/exporter_list.h"
#include "export/parts.h"
#include "store/window_name.h"
#include "tests/fuzz/fuzz.h"

static void read_window(const struct exporter_ops *ops, const uint8_t *data, size_t size)
{
	struct label_pairs fixed = { &(struct label_pair){ "comm", "fixed" }, 1, 1 };
	AUTO_BUFFER struct buffer window = { 0 };
	AUTO_BUFFER struct buffer unsent = { 0 };
	AUTO_VEC struct parts parts = { 0 };

	memcpy(VEC_GROW(&window, size), data, size);
	if (parts_read(ops, &fixed, &window, &parts, NULL))
		return;
	parts_write_unsent(&parts, &unsent);
	REQUIRE(unsent.count == window.count && !memcmp(unsent.items, window.items, window.count));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = input_text(data, size);
	struct window_name name;

	if (window_name_parse(text, SPOOLED_SUFFIX, &name))
		REQUIRE(!strcmp(window_name_format(&name, SPOOLED_SUFFIX).text, text));
#define READ_WINDOW(name, option, spool) read_window(&name##_exporter, data, size);
	EXPORTERS(READ_WINDOW)
	return 0;
}
