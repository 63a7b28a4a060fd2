// Making the table of names for one piece of a JVM's code, in a worker.
#pragma once

#include "runtime/jvm/target.h"

// Appends the table (see runtime/jvm/table.h) for the code that `frame` is in. `method_addr` is for
// an interpreted frame. Code that has been freed or replaced since gets an empty table.
void jvm_describe(struct jvm_target *target, __u64 frame, __u64 method_addr, struct buffer *out);
