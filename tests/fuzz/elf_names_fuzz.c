// What the names worker does with a binary: symbols, stubs, debug links and DWARF.
// The workers that look for interpreters read symbols too.
#include "base/numbers.h"
#include "elf/symtab.h"
#include "symbolize/lookup.h"
#include "tests/fuzz/binary.h"
#include "tests/fuzz/script_kinds.h"

#define ADDRESSES_PER_SEGMENT 128

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(sources_close)
	struct sources sources = { .search = fruitless_search, .binary = input_binary(data, size) };
	AUTO_VEC VEC(uint64_t) elf_addrs = { 0 };
	AUTO(lookup_free) struct lookup lookup = { 0 };
	size_t count = 0;
	const GElf_Phdr *segment =
		sources.binary ? elf_file_segments(sources.binary, &count) : NULL;

	for (count = MIN(count, 16); count; count--, segment++) {
		for (size_t i = 0; (segment->p_flags & PF_X) && i < ADDRESSES_PER_SEGMENT; i++)
			VEC_PUSH(&elf_addrs,
				 segment->p_vaddr + segment->p_memsz * i / ADDRESSES_PER_SEGMENT);
	}
	if (!elf_addrs.count)
		return 0;
	for (size_t i = 0; i < SCRIPT_KIND_COUNT; i++)
		script_probe_file(script_kinds[i], sources.binary);
	symbol_may_be_exported(sources.binary, "main");
	lookup_run(&sources, batch_arrange(elf_addrs.items, elf_addrs.count), false, &lookup);
	// The parent refuses a reply that breaks these.
	for (size_t i = 0; i < lookup.table.batch.count; i++) {
		struct frame_span span = lookup.table.spans[i];

		REQUIRE(span.count <= MAX_FRAMES_PER_ADDRESS &&
			span.first + span.count <= lookup.table.frames.count);
	}
	return 0;
}

// The link gives this the place of worker_open(), since there is no parent to ask for a download.
int __wrap_worker_open(uint32_t folder, const char *path);

int __wrap_worker_open(uint32_t folder, const char *path)
{
	return open_nothing((int)folder, path);
}
