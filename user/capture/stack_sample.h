// Samples whose stacks are final, and need only names.
#pragma once

#include <stddef.h>

#include "include/off_cpu.h"

// Where a sample's user stack was walked.
enum walker {
	WALKER_NONE, // it was cut short before its walk was over
	WALKER_KERNEL,
	WALKER_USERSPACE,
};

// Borrows what it points to, for the length of one callback.
struct stack_sample {
	const struct sample_owner *owner;
	__u64 count;
	__u64 total_ns;
	// Each from the leaf. User frames are look-up addresses; the kernel's are return addresses.
	const __u64 *user_frames;
	size_t user_frame_count;
	const __u64 *kernel_frames;
	size_t kernel_frame_count;
	enum stack_end end;
	enum walker walker;
	enum wait_state state;
	__u64 ticket; // of a stack that has yet to meet its waits
};

struct stack_sink {
	void (*take)(void *context, const struct stack_sample *sample);
	void *context;
};
