// Joining the frames that a language runtime has stepped through to the walk of a copied stack.
#pragma once

#include "runtime/runtime.h"
#include "unwind/finish.h"

// Returns whether the native walk goes on from their caller. Otherwise the walk has its end.
bool runtime_steps_add(struct stack_walk *walk, const struct runtime_walk *steps);
// Ends the stack at the frame that the runtime was to step from.
void runtime_steps_give_up(struct stack_walk *walk, enum stack_end end);
