// A pprof file, gzipped or not, and then the views of what was read.
#include "base/hash.h"
#include "format/pprof.h"
#include "tests/fuzz/profile_uses.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_DESTROY(profile) struct profile *profile = NULL;
	struct error err = { 0 };

	if (pprof_read(data, size, &profile, &err))
		REQUIRE(err.message[0]);
	else
		use_profile(profile, hash_bytes(data, size));
	return 0;
}
