// The bytes of a pprof file to its messages, or to the reason why they are not one.
#pragma once

#include "base/error.h"
#include "format/arena.h"
#include "profile.pb-c.h"

// Whether the bytes begin as text does, which no pprof profile can.
bool pprof_looks_like_text(const uint8_t *bytes, size_t size);

// The messages live in `arena`. Their string table starts with ""; nothing else is checked.
int pprof_unpack(const void *bytes, size_t size, struct arena *arena, Pprof__Profile **out,
		 struct error *err);
