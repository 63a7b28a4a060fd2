// A user stack on its way through the runtimes, each of which may rewrite it.
#pragma once

#include "include/frame.h"
#include "proc/process.h"
#include "proc/process_memory.h"

#define MAX_MIXED_FRAMES (MAX_USER_FRAMES + MAX_INTERPRETED_FRAMES)

// Generated code that has no name.
#define ANONYMOUS_MODULE "[anon]"

// Frames are from the leaf.
struct mixed_stack {
	const struct process *process;
	uint64_t time_ns;
	const __u64 *interpreted_frames;
	size_t interpreted_frame_count;
	enum stack_end end;
	size_t frame_count;
	__u64 frames[MAX_MIXED_FRAMES];
};

// A thread that is not running, and whose frames are read from outside.
struct still_thread {
	uint64_t exec_id;
	uint64_t thread_pointer;
	struct process_memory *memory;
};

// What a runtime says of the frames that it has named, or failed to. The strings are static.
struct runtime_module {
	const char *path;
	const char *origin;
	const char *remedy;
};
