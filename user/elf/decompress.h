// The compressions that ELF files use.
#pragma once

#include <stddef.h>

#include "base/buffer.h"
#include "base/error.h"

// Loads the optional libraries: libdeflate, which only makes zlib faster, and libzstd. A worker
// calls it before it enters its sandbox.
void decompress_load_libraries(void);

// These fail with -EBADMSG unless exactly `out_size` bytes come out, or with -ENOTSUP.
int decompress_zlib(const void *in, size_t in_size, void *out, size_t out_size, struct error *err);
int decompress_zstd(const void *in, size_t in_size, void *out, size_t out_size, struct error *err);

// Appends to `out`. Fails with -EBADMSG, or with -EFBIG past `max_size`.
int decompress_xz(const void *in, size_t in_size, struct buffer *out, size_t max_size,
		  struct error *err);
