// A profile to and from the pprof format.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/numbers.h"
#include "profile/profile.h"

// What the reader accepts.
#define PPROF_MAX_FILE_SIZE (512 * MIB)
#define PPROF_MAX_INFLATED_SIZE (512 * MIB)
#define PPROF_MAX_DECODED_SIZE (2 * GIB) // memory for the unpacked messages
#define PPROF_MAX_DEPTH 65536		 // locations in a stack, and lines in a location

// Appends the gzipped profile to `out`, with ids 1..N. Of the mappings, locations, functions and
// strings it holds only those that samples use, and the first mapping, which is the main binary.
int pprof_write(const struct profile *profile, struct buffer *out, struct error *err);

// Takes anybody's pprof, gzipped or not. Equal samples are merged. Fails with -EBADMSG on damage
// and -EFBIG beyond a limit; the message calls the input "it".
int pprof_read(const void *bytes, size_t size, struct profile **out, struct error *err);

// pprof takes a function whose two names are equal for one that it should shorten, and cuts out
// what is between brackets. Such a name is stored with no system name, which the reader restores.
static inline bool pprof_would_shorten(const char *name)
{
	return strchr(name, '<') || (strstr(name, "::") && strchr(name, '('));
}
