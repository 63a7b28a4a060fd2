// What the workers for probes and for labels do with a binary.
#include "elf/probe_sites.h"
#include "labels/facts.h"
#include "tests/fuzz/binary.h"

static void visit(void *size, const struct elf_probe_site *site)
{
	touch_text(site->name);
	touch_text(site->provider ?: "");
	REQUIRE(site->file_offset < *(size_t *)size && site->semaphore_offset < *(size_t *)size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_DESTROY(elf_file) struct elf_file *file = input_binary(data, size);

	if (!file)
		return 0;
	probe_sites_of_functions(file, visit, &size);
	probe_sites_of_notes(file, visit, &size);
	REQUIRE(label_facts_of(file).trace_access <= TRACE_BY_DESCRIPTOR);
	return 0;
}
