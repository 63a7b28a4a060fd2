// A binary whose functions are disassembled.
#include "base/numbers.h"
#include "symbolize/disassembler.h"
#include "tests/fuzz/binary.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(sources_close)
	struct sources sources = { .search = fruitless_search, .binary = input_binary(data, size) };
	AUTO(instructions_free) struct instructions parsed = { 0 };
	AUTO_BUFFER struct buffer reply = { 0 };
	struct code_point points[128];

	for (size_t i = 0; i < ARRAY_LEN(points); i++)
		points[i] = (struct code_point){ size * i / ARRAY_LEN(points), true, i % 2 };
	disassembler_load_library();
	if (sources.binary && !disassembler_run(&sources, points, ARRAY_LEN(points), &reply, NULL))
		REQUIRE(!instructions_parse(&reply, &parsed, NULL));
	return 0;
}
