// The text that `perf script` prints: for each sample a heading, and then a line for each frame.
#pragma once

#include "base/buffer.h"
#include "format/presentation.h"

// Whether the text starts as that does, and not as folded stacks do.
bool perf_script_looks_like(const void *bytes, size_t size);
// Fails with -EBADMSG on damage and -EFBIG beyond a limit; the message calls the input "it".
int perf_script_read(const void *bytes, size_t size, struct profile **out, struct error *err);

// Appends the samples of one sample type, in the order of their times.
int perf_script_write(const struct presentation *shown, struct buffer *out, struct error *err);
