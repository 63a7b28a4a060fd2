// The bytes of a pprof file to its messages, or to the reason why they are not one.
#pragma once

#include "base/error.h"
#include "format/arena.h"
#include "profile.pb-c.h"

// The messages live in `arena`. Their string table starts with ""; nothing else is checked.
int pprof_unpack(const void *bytes, size_t size, struct arena *arena, Pprof__Profile **out,
		 struct error *err);
