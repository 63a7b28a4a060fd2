// The language runtimes whose frames are not addresses in files. Each is a module of its own, which
// does nothing until a process shows signs of it. A new one gets a kind in include/frame.h, and a
// line in those of the functions here that it needs.
#pragma once

#include "runtime/options.h"
#include "runtime/stack.h"
#include "symbolize/names.h"
#include "worker/worker.h"

struct runtime_set;

// The set brings its own thread, and shares `max_bytes` out.
int runtime_set_create(const struct runtime_options *options, struct runtime_set **out,
		       struct error *err);
void runtime_set_destroy(struct runtime_set *set);

// For a process whose code is new or has changed, once its files are open.
void runtime_set_meet(struct runtime_set *set, const struct process *process);
// Readable when there is something to collect: files are looked at in the background.
int runtime_set_fd(const struct runtime_set *set);
void runtime_set_collect(struct runtime_set *set);
// Waits until all have been.
void runtime_set_catch_up(struct runtime_set *set);

void runtime_set_take_python_piece(struct runtime_set *set,
				   const struct python_piece_record *record);
// The frames that the kernel would give. Returns how many.
size_t runtime_set_read_frames(struct runtime_set *set, const struct still_thread *thread,
			       __u64 frames[MAX_INTERPRETED_FRAMES]);

void runtime_set_rewrite(struct runtime_set *set, struct mixed_stack *stack);
// Whether the frame is one that rewriting made.
bool runtime_set_owns(__u64 frame);
// Whether such a frame has its final name. It should then be named before the next tidying.
bool runtime_set_can_name(const struct runtime_set *set, __u64 frame);
// For such a frame, before its window ends: adds an address to `names`, and gives its location's.
const struct runtime_module *runtime_set_name(struct runtime_set *set, __u64 frame,
					      struct names *names, uint64_t *address);
void runtime_set_end_window(struct runtime_set *set);

// After each drain: lets go of what ended processes had.
void runtime_set_tidy(struct runtime_set *set);
// Once sampling has stopped, reading names holds up nothing.
void runtime_set_take_time(struct runtime_set *set);
struct worker_usage runtime_set_usage(const struct runtime_set *set);
