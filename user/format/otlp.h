// A profile to and from one export request of OTLP, the OpenTelemetry protocol.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "profile/label_pairs.h"
#include "profile/profile.h"

// Appends the request to `out`. It has a resource for each process, and in that a profile for each
// sample type, the default one first. Values of 0 are left out.
int otlp_write(const struct profile *profile, struct buffer *out, struct error *err);
// The same for a server: with no empty profile, no field of sonde's own, and one value in each
// sample, since Pyroscope refuses more. Each resource gets the `fixed` labels or attributes in
// place of its own. Of two that mean the same, the first counts.
// If all values are 0, it appends nothing.
int otlp_write_for_server(const struct profile *profile, const struct label_pairs *fixed,
			  struct buffer *out, struct error *err);

// Whether the bytes begin as a request does, and not as pprof.
bool otlp_is_request(const void *bytes, size_t size);
// Takes anybody's request, and adds up its profiles. Fails as pprof_read() does.
int otlp_read(const void *bytes, size_t size, struct profile **out, struct error *err);
