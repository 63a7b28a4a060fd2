// The table of names for a piece of a JVM's code, as it comes from a worker.
#include "runtime/jvm/codes.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(jvm_codes_free) struct jvm_codes codes = { 0 };
	AUTO(names_free) struct names names = { 0 };
	struct cursor input = cursor_over(data, size);

	if (!jvm_codes_add(&codes, 1, jvm_frame(JVM_COMPILED, 0), &input))
		return 0;
	for (uint32_t offset = 0; offset < 256; offset++) {
		__u64 scope = jvm_codes_resolve(&codes, 1, jvm_frame(JVM_COMPILED, offset),
						&(bool){ false });

		REQUIRE(jvm_codes_name(&codes, scope, &names) ==
			(jvm_frame_type(scope) == JVM_SCOPE));
	}
	return 0;
}
