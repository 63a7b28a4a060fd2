// The gzip container, in memory.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

bool gzip_is_compressed(const void *bytes, size_t size);
// Both append to `out`. The same input always compresses to the same bytes.
// `extra` goes into the header, where readers skip it. It may be null or empty.
int gzip_compress(const void *bytes, size_t size, const struct buffer *extra, struct buffer *out,
		  struct error *err);
// Takes one member or several in a row. Fails with -EFBIG as soon as `max_size` is passed.
int gzip_inflate(const void *bytes, size_t size, size_t max_size, struct buffer *out,
		 struct error *err);
// The extra bytes of the header with which these begin. Empty if there are none.
struct cursor gzip_extra(const void *bytes, size_t size);
