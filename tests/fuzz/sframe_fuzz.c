// An SFrame section, in which rules are then looked up.
#include "tests/fuzz/fuzz.h"
#include "unwind/sframe.h"

#define SECTION_ADDR 0x2000
#define MAX_LOOKUPS 4096

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct sframe *sframe = sframe_parse(cursor_over(data, size), SECTION_ADDR);
	struct frame_rule rule;
	uint64_t elf_addr = 0;

	for (int i = 0; sframe && i < MAX_LOOKUPS && elf_addr != UINT64_MAX; i++) {
		uint64_t end;

		if (sframe_find(sframe, elf_addr, &rule, &end))
			REQUIRE(frame_rule_is_valid(&rule, sizeof(rule)));
		REQUIRE(end > elf_addr);
		elf_addr = end;
	}
	sframe_destroy(sframe);
	return 0;
}
