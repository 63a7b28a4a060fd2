// A reply of the worker that disassembles.
#include "symbolize/instructions.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(instructions_free) struct instructions parsed = { 0 };
	struct buffer reply = { 0 };
	uint64_t end = 0;

	buffer_put(&reply, data, size);
	if (instructions_parse(&reply, &parsed, NULL))
		return 0;
	REQUIRE(!parsed.list.count || parsed.list.items->starts_function);
	for (size_t i = 0; i < parsed.list.count; i++) {
		REQUIRE(parsed.list.items[i].file_offset >= end);
		end = parsed.list.items[i].file_offset + parsed.list.items[i].size;
		touch_text(parsed.texts.items[i]);
	}
	return 0;
}
