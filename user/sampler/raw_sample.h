// Samples as they leave the kernel.
#pragma once

#include <stddef.h>

#include "include/off_cpu.h"
#include "include/python.h"

// Borrows what it points to, for the length of one callback.
struct raw_sample {
	struct count_key key;
	struct count_value value;
	// Each from the leaf. The kernel's own walk gives return addresses, and stops at a fixed
	// depth.
	const __u64 *user_frames;
	size_t user_frame_count;
	const __u64 *kernel_frames;
	size_t kernel_frame_count;
	const __u64 *interpreted_frames;
	size_t interpreted_frame_count;

	// Only for a sample that came through the ring; otherwise null.
	const struct sample_record *record;
	const struct stack_page_record *stack_pages; // sorted by address
	size_t stack_page_count;
};

struct sample_sink {
	void (*take)(void *context, const struct raw_sample *sample);
	void *context;
	void (*take_cgroup)(void *context, const struct cgroup_record *record);
	void (*take_python_piece)(void *context, const struct python_piece_record *record);
	void (*take_wait)(void *context, const struct wait_record *record);
};
