// A file that is searched for ELF files, and a binary whose code is compared with memory.
#include "elf/code_search.h"
#include "tests/fuzz/binary.h"

static void check(const struct code_parts *parts, struct code_part mapping)
{
	for (size_t i = 0; i < parts->count; i++) {
		const struct code_part *part = &parts->items[i];

		REQUIRE(mapping.start <= part->start && part->start < part->end &&
			part->end <= mapping.end);
		mapping.start = part->end;
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_DESTROY(elf_file) struct elf_file *file = input_binary(data, size);
	const struct code_part mapping = { 0x1000, 0x9000, 0x1000, 0 };
	AUTO_CLOSE int fd = input_file(data, size);
	struct code_parts members = { 0 };
	struct code_parts copies = { 0 };

	code_search_members(fd, mapping, &members);
	check(&members, mapping);
	if (file)
		code_search_copies(file, mapping, fd, mapping, &copies);
	check(&copies, mapping);
	return 0;
}
