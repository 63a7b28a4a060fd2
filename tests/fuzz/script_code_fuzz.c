// The pieces of an interpreter's code as they come from the kernel: its names and its line tables.
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/script_kinds.h"

#define CODE_ID 1

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(script_codes_free) struct script_codes codes = { 0 };
	AUTO(names_free) struct names names = { 0 };
	struct cursor input = cursor_over(data, size);

	while (!input.failed) {
		struct script_piece piece = CURSOR_READ(&input, struct script_piece);
		const uint8_t *bytes = cursor_take(&input, script_piece_bytes(&piece));

		if (bytes)
			script_codes_add(&codes, &piece, bytes);
	}
	for (size_t i = 0; i < SCRIPT_KIND_COUNT; i++) {
		for (uint32_t position = 0; position < 5000; position += 1 + position / 2) {
			if (scripts_name(script_kinds[i], &codes,
					 script_frame(0, CODE_ID, position), &names))
				REQUIRE(VEC_LAST(&names.frames)->name[0]);
		}
	}
	return 0;
}
