// What a process has put into its labels, and what it has published as its context.
#include "labels/examine.h"
#include "labels/sets.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(label_sets_free) struct label_sets sets = { 0 };
	AUTO_FREE char *service = service_of_context(data, size);
	AUTO_FREE __u64 *words = mem_copy(data, size);
	size_t count;
	uint64_t id = label_sets_add(&sets, (struct frames){ words, size / sizeof(*words) }, 1);

	touch_text(service);
	for (const struct sample_label *label = label_sets_find(&sets, id, &count); count--;
	     label++) {
		REQUIRE(*label->key && strcmp(label->key, "pid") != 0);
		REQUIRE(strlen(label->value) <= LABEL_VALUE_BYTES + 3);
	}
	return 0;
}
