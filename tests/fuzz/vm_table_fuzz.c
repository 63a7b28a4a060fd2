// The table of names for a piece of a runtime's code, as it comes from a worker.
#include "runtime/vm/codes.h"
#include "tests/fuzz/fuzz.h"

static struct vm_site site_at(uint32_t offset)
{
	return (struct vm_site){ .frame = vm_frame(RUNTIME_jvm, VM_CODE, offset) };
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(vm_codes_free) struct vm_codes codes = { 0 };
	AUTO(names_free) struct names names = { 0 };
	struct cursor input = cursor_over(data, size);

	if (!vm_codes_add(&codes, 1, site_at(0), &input))
		return 0;
	for (uint32_t offset = 0; offset < 256; offset++) {
		__u64 scope = vm_codes_resolve(&codes, 1, site_at(offset), &(bool){ false });

		REQUIRE(vm_codes_name(&codes, scope, &names) == (vm_frame_type(scope) == VM_SCOPE));
	}
	return 0;
}
