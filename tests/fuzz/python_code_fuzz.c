// The pieces of a Python code object as they come from the kernel: its names and its line table.
#include "base/buffer.h"
#include "runtime/python/code.h"
#include "tests/fuzz/fuzz.h"

#define CODE_ID 1

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(python_codes_free) struct python_codes codes = { 0 };
	AUTO(names_free) struct names names = { 0 };
	struct cursor input = cursor_over(data, size);

	while (!input.failed) {
		struct python_piece piece = CURSOR_READ(&input, struct python_piece);
		const uint8_t *bytes = cursor_take(&input, python_piece_bytes(&piece));

		if (bytes)
			python_codes_add(&codes, &piece, bytes);
	}
	for (uint32_t position = 0; position < 5000; position += 1 + position / 2) {
		if (python_codes_name(&codes, python_frame(CODE_ID, position), &names))
			REQUIRE(VEC_LAST(&names.frames)->name[0]);
	}
	return 0;
}
