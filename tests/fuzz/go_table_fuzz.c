// A Go program's function table, in an ELF file that holds nothing else.
#include "base/numbers.h"
#include "elf/go_table.h"
#include "tests/fuzz/binary.h"

// Where the seeds put their functions.
#define TEXT_ADDR 0x401000
#define TEXT_BYTES 0x2000

static void look_up(struct go_table *table, uint64_t elf_addr)
{
	struct go_function function;
	struct go_frame frames[8];
	uint64_t same_until;
	int32_t bytes;

	if (!go_table_find(table, elf_addr, &function))
		return;
	touch_text(function.name);
	if (go_table_frame_size(table, &function, elf_addr, &bytes, &same_until))
		REQUIRE(bytes >= 0);
	size_t count = go_table_frames(table, &function, elf_addr, frames, ARRAY_LEN(frames));

	for (size_t i = 0; i < count; i++) {
		touch_text(frames[i].name);
		touch_text(frames[i].file ?: "");
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_DESTROY(elf_file) struct elf_file *file = input_binary(data, size);
	AUTO_DESTROY(go_table) struct go_table *table = file ? go_table_create(file) : NULL;

	for (uint64_t offset = 0; table && offset < TEXT_BYTES; offset += 97)
		look_up(table, TEXT_ADDR + offset);
	return 0;
}
