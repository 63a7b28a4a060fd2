// Folded stacks, as flame graph tools read them: `process;root;...;leaf COUNT`, a line each.
#pragma once

#include "base/buffer.h"
#include "format/presentation.h"

// Appends the lines to `out`, sorted, with equal ones added up. In a name, `;` becomes `:` and
// what is not printable becomes `\xNN`. The values are counts, unless a sample type is asked for.
// In a comparison each line has two, before and after.
int folded_write(const struct presentation *shown, struct buffer *out, struct error *err);

// Fails with -EBADMSG on damage and -EFBIG beyond a limit; the message calls the input "it".
int folded_read(const void *bytes, size_t size, struct profile **out, struct error *err);
