// The samples of one stretch of time, on their way to being a profile.
#pragma once

#include "capture/locations.h"
#include "capture/stack_sample.h"
#include "container/cgroups.h"

// What it points to must outlive the window.
struct window_options {
	struct files *files;
	struct namer *namer;
	struct runtime_set *runtimes;
	struct cgroups *cgroups;
	uint64_t period_ns;
	uint32_t kernel_depth; // a kernel stack that is this deep may have been cut
	bool off_cpu;
	// Past this, a new stack keeps only its leaf. Past twice this, a new sample is lost.
	size_t max_bytes;
	bool keep_threads;
};

struct window;

// It begins now.
struct window *window_create(const struct window_options *options);
// No names may be on their way.
void window_destroy(struct window *window);

void window_add(struct window *window, const struct stack_sample *given);
void window_add_lost(struct window *window, enum lost_reason reason, uint64_t count,
		     uint64_t total_ns);
// For a module whose file is about to be closed.
void window_name_module(struct window *window, uint32_t module_id);

// Before the runtimes are tidied.
void window_name_runtime_frames(struct window *window);
void window_name_all(struct window *window);
size_t window_memory(const struct window *window);

// Takes no more samples, and starts naming. The main module's id may be 0.
void window_close(struct window *window, uint64_t end_ns, uint32_t main_module_id);
// After closing: has the result follow at once, without the names that are on their way.
void window_stop_waiting(struct window *window);
// After closing: NULL while names are on their way, and then the result, once.
struct capture_result *window_take_result(struct window *window);
