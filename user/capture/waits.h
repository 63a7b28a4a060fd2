// Joins waits to their user stacks (see include/off_cpu.h), which may come before or after them.
#pragma once

#include <stdbool.h>

#include "capture/stack_sample.h"

struct waits;

// With `user_only`, a wait that has no user stack is left out.
struct waits *waits_create(struct stack_sink sink, bool user_only);
void waits_destroy(struct waits *waits);

void waits_add(struct waits *waits, const struct wait_record *record);
void waits_add_stack(struct waits *waits, const struct stack_sample *stack);

// From here on the same wait or stack may come twice, and a wait after its ticket was used.
void waits_expect_repeats(struct waits *waits);
// Passes on those whose stack never came.
void waits_flush(struct waits *waits);
