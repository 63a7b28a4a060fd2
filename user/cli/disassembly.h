// Joins a profile's values with the instructions of the binaries that it names.
#pragma once

#include "profile/filter.h"
#include "profile/listing.h"
#include "symbolize/symbolizer.h"

// Lists the functions with samples that match, or into which one that matches was inlined. Warns
// of each that cannot be listed, and fails if that leaves none.
int disassembly_make(const struct profile *profile, size_t value_index,
		     const struct patterns *patterns, const struct symbolizer_options *naming,
		     struct listing *out, struct error *err);
