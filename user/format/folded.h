// Folded stacks, as flame graph tools read them: `process;root;...;leaf COUNT`, a line each.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "profile/profile.h"

// Appends the lines to `out`, sorted, with equal ones added up. In a name, `;` becomes `:` and
// what is not printable becomes `\xNN`.
int folded_write(const struct profile *profile, struct buffer *out, struct error *err);
