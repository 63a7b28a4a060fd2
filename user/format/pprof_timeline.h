// A profile's timeline to and from its field of the pprof format.
#pragma once

#include "base/error.h"
#include "format/arena.h"
#include "profile.pb-c.h"
#include "profile/profile.h"

Pprof__Timeline *pprof_timeline_write(const struct profile *profile, struct arena *arena);
// `samples` has the profile's index for each of the file's `sample_count` samples. Fails with
// -EBADMSG.
int pprof_timeline_read(const Pprof__Timeline *in, const uint32_t *samples, size_t sample_count,
			struct profile *profile, struct error *err);
