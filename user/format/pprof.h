// A profile to and from the pprof format.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "format/read_limits.h"
#include "profile/profile.h"

// Appends the gzipped profile to `out`, with ids 1..N. Of the mappings, locations, functions and
// strings it holds only those that samples use, and the first mapping, which is the main binary.
int pprof_write(const struct profile *profile, struct buffer *out, struct error *err);
// The same without its timeline, for a server that has no use for one.
int pprof_write_untimed(const struct profile *profile, struct buffer *out, struct error *err);

// Takes anybody's pprof, gzipped or not. Equal samples are merged. Fails with -EBADMSG on damage
// and -EFBIG beyond a limit; the message calls the input "it".
int pprof_read(const void *bytes, size_t size, struct profile **out, struct error *err);

// pprof takes a function whose two names are equal for one that it should shorten, and cuts out
// what is between brackets. Such a name is stored with no system name, which the reader restores.
static inline bool pprof_would_shorten(const char *name)
{
	return strchr(name, '<') || (strstr(name, "::") && strchr(name, '('));
}
