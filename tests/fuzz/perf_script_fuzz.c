// The text of `perf script`, and then the views of what was read.
#include "base/hash.h"
#include "format/perf_script.h"
#include "tests/fuzz/profile_uses.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_DESTROY(profile) struct profile *profile = NULL;
	struct error err = { 0 };

	perf_script_looks_like(data, size);
	if (perf_script_read(data, size, &profile, &err)) {
		REQUIRE(err.message[0]);
		return 0;
	}
	REQUIRE(profile_total(profile, 0) > 0);
	use_profile(profile, hash_bytes(data, size));
	return 0;
}
