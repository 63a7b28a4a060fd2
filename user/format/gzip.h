// The gzip container, in memory.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

bool gzip_is_compressed(const void *bytes, size_t size);
// Both append to `out`. The same input always compresses to the same bytes.
int gzip_compress(const void *bytes, size_t size, struct buffer *out, struct error *err);
// Takes one member or several in a row. Fails with -EFBIG as soon as `max_size` is passed.
int gzip_inflate(const void *bytes, size_t size, size_t max_size, struct buffer *out,
		 struct error *err);
