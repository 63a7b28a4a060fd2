// What a capture is asked to do.
#pragma once

#include "capture/targets.h"
#include "source/events.h"

// What it points to must outlive the capture.
struct capture_options {
	struct sampler_options sampler; // its filters follow from the targets
	struct event_list events;
	struct event_options event_options; // its processes follow from the targets
	struct target_options targets;
	const char *const *debug_dirs;
	size_t debug_dir_count;
	const char *host_root; // see engines_create()
	bool no_symbolize;
	bool keeps_native;	 // show an interpreter's own frames too
	size_t event_ring_bytes; // see side_band_create()
	// It runs for ever, so it saves wake-ups where that only delays what it learns.
	bool is_continuous;
	size_t memory_budget_bytes; // see budget_divide()
};
