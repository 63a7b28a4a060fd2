// The list of language runtimes, and what user space tells the kernel of their processes.
#pragma once

#include "include/native_walk.h"
#include "include/sample.h"

// Each has a folder in user/runtime. The first two kinds also have a header in bpf/runtime: one
// reads an interpreter's frames beside the native stack, and the other steps through its own code
// on that stack. They rewrite a stack in this order.
#define FOR_EACH_RUNTIME(READS_FRAMES, STEPS_FRAMES, IN_USER_SPACE)                                \
	READS_FRAMES(python)                                                                       \
	READS_FRAMES(ruby)                                                                         \
	READS_FRAMES(php)                                                                          \
	READS_FRAMES(perl) STEPS_FRAMES(jvm) STEPS_FRAMES(node) IN_USER_SPACE(perf_map)
#define SKIP_RUNTIME(name)
// The readers of the first so many are always loaded, and the others once a process needs one.
#define READERS_AT_START 1

#define RUNTIME_INDEX(name) RUNTIME_##name,

enum runtime_index {
	FOR_EACH_RUNTIME(RUNTIME_INDEX, RUNTIME_INDEX, RUNTIME_INDEX) RUNTIME_COUNT
};

_Static_assert(FRAME_FIRST_RUNTIME + RUNTIME_COUNT <= FRAME_MARKER, "too many kinds of frame");

// What `value` means is up to the runtime.
static inline __u64 runtime_frame(enum runtime_index runtime, __u64 value)
{
	return (__u64)(FRAME_FIRST_RUNTIME + runtime) << FRAME_KIND_SHIFT | value;
}

// RUNTIME_COUNT or more if the frame is no runtime's.
static inline __u32 frame_runtime(__u64 frame)
{
	return frame_kind(frame) - FRAME_FIRST_RUNTIME;
}

// The value of the map of processes that have a runtime. Its key is a family, so that a fork has
// its frames from its first sample. A process that differs from its family has an entry under its
// exec id.
struct runtime_process {
	__u64 runtime; // enum runtime_index
	struct generated_rule generated;
	__u64 data[8]; // a struct of that runtime's
};

#define MAX_RUNTIME_PROCESSES 2048

// The value of the map of processes whose runtime steps through its own code. Its key is an exec
// id.
struct stepped_process {
	__u64 runtime;
	__u64 code_start;
	__u64 code_bytes; // 0 for one that takes every frame without a sure rule
	__u64 data[29];	  // a struct of that runtime's
};

#define MAX_STEPPED_PROCESSES 2048
