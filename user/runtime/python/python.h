// The processes that run CPython: telling the kernel of them, and making sense of their frames.
// The functions are those of runtime/runtime_set.h.
#pragma once

#include "runtime/options.h"
#include "runtime/stack.h"
#include "symbolize/names.h"
#include "worker/worker.h"

struct python;

struct python *python_create(const struct runtime_options *options);
// After the options' thread.
void python_destroy(struct python *python);

void python_meet(struct python *python, const struct process *process);
void python_take_piece(struct python *python, const struct python_piece_record *record);
size_t python_read_frames(struct python *python, const struct still_thread *thread,
			  __u64 frames[MAX_INTERPRETED_FRAMES]);
void python_rewrite(struct python *python, struct mixed_stack *stack);
bool python_can_name(const struct python *python, __u64 frame);
const struct runtime_module *python_name(const struct python *python, __u64 frame,
					 struct names *names, uint64_t *address);
void python_tidy(struct python *python);
struct worker_usage python_usage(const struct python *python);
