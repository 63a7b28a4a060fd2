// Code that a process makes at run time, named from its perf map. The functions are those of
// runtime/runtime_set.h.
//
// Such code comes and goes, so an address is looked up as its sample arrives. A FRAME_JIT is the
// number of one address with the name that it had then, and holds until the window ends.
#pragma once

#include "runtime/options.h"
#include "runtime/stack.h"
#include "symbolize/names.h"

struct jit;

struct jit *jit_create(const struct runtime_options *options);
void jit_destroy(struct jit *jit);

void jit_meet(struct jit *jit, const struct process *process);
void jit_rewrite(struct jit *jit, struct mixed_stack *stack);
const struct runtime_module *jit_name(struct jit *jit, __u64 frame, struct names *names,
				      uint64_t *address);
void jit_end_window(struct jit *jit);
void jit_tidy(struct jit *jit);
void jit_take_time(struct jit *jit);
