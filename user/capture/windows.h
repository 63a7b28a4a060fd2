// A capture's windows: the open one, which counts samples, and the closed ones, which wait for
// names.
#pragma once

#include "capture/window.h"

// What it points to must outlive the windows.
struct windows_options {
	struct dictionary_parts dictionary;
	const struct event_list *events;
	uint64_t period_ns;
	uint32_t kernel_depth; // a kernel stack that is this deep may have been cut
	// Past this, a new stack keeps only its leaf. Past twice this, a new sample is lost.
	size_t window_bytes;
	size_t max_spans;	 // of a window's timeline, or 0 for none
	size_t dictionary_bytes; // a new window does not go on with a dictionary that is larger
	size_t backlog_bytes;	 // past this, the oldest closed windows stop waiting for names
};

// Set `options`, and leave the rest zero.
struct windows {
	struct windows_options options;
	struct window *open;	// null before the first and after the last
	size_t inherited_bytes; // what its dictionary held when it was opened
	VEC(struct window *) closed;
};

void windows_free(struct windows *windows);

void windows_open(struct windows *windows, uint64_t start_ns);
// Takes a sample that has been through the resolver.
void windows_add(struct windows *windows, const struct sample *given);
// The same in two steps (see struct source_host).
struct held_sample windows_hold(struct windows *windows, const struct sample *sample);
void windows_add_held(struct windows *windows, const struct held_sample *held, bool is_in_use,
		      struct sample_value value);
// They were lost at some time since `since_ns`.
void windows_add_lost(struct windows *windows, uint32_t source, enum lost_reason reason,
		      struct sample_value lost, uint64_t since_ns);
// Starts naming, and opens the next window unless `is_last`. The main module's id may be 0.
void windows_close(struct windows *windows, uint64_t end_ns, uint32_t main_module_id, bool is_last);

// The result of the oldest closed window, or NULL while that waits for names.
struct capture_result *windows_take_result(struct windows *windows);
