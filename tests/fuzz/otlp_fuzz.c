// An OTLP request, which is then written again and shown. The same bytes are also a server's
// answer.
#include "base/hash.h"
#include "export/exporter_list.h"
#include "format/otlp.h"
#include "tests/fuzz/profile_uses.h"

static void require_otlp_round_trip(const struct profile *profile)
{
	AUTO_DESTROY(profile) struct profile *copy = NULL;
	AUTO_BUFFER struct buffer bytes = { 0 };

	REQUIRE(!otlp_write(profile, &bytes, NULL));
	int ret = otlp_read(bytes.items, bytes.count, &copy, NULL);

	// A resource's attributes may have become too many for a sample.
	REQUIRE(!ret || ret == -EFBIG);
	for (size_t i = 0; !ret && i < profile->sample_types.count; i++)
		REQUIRE(profile_total(copy, i) == profile_total(profile, i));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_DESTROY(profile) struct profile *profile = NULL;
	struct http_response answer = { 200, .body = cursor_over(data, size) };
	struct error err = { 0 };

	REQUIRE(otlp_exporter.classify(&answer) != VERDICT_RETRY);
	otlp_is_request(data, size);
	if (otlp_read(data, size, &profile, &err)) {
		REQUIRE(err.message[0]);
		return 0;
	}
	require_otlp_round_trip(profile);
	use_profile(profile, hash_bytes(data, size));
	return 0;
}
