// Adds the frames of a process's language runtime to a sample (see include/runtimes.h). The
// Makefile passes each header of bpf/runtime to the compiler with -include.
#pragma once

#include "bpf/state.h"

DEFINE_MAP(runtime_processes, BPF_MAP_TYPE_HASH, __u64, struct runtime_process,
	   MAX_RUNTIME_PROCESSES, 0);

// Copies the entry of the record's process into the workspace. False if it has none.
static __always_inline bool open_runtime(struct workspace *space)
{
	const struct shared_state *state = array_at(&shared_state, 0);
	const struct sample_owner *owner = &space->record.key.owner;

	space->runtime.generated.tries = 0;
	if (!state || !state->runtime_process_count)
		return false;
	const struct runtime_process *process =
		bpf_map_lookup_elem(&runtime_processes, &owner->exec_id)
			?: bpf_map_lookup_elem(&runtime_processes, &owner->family);

	if (process)
		space->runtime = *process;
	return process != NULL;
}

#define TAKE_FRAMES(name)                                                                          \
	if (RUNTIME_##name >= first && RUNTIME_##name < end && runtime == RUNTIME_##name)          \
		name##_take_frames(space);

// Only the runtimes in [first, end) become part of the program.
static __always_inline void take_frames_of(struct workspace *space, int first, int end)
{
	__u64 runtime = space->runtime.runtime;

	FOR_EACH_RUNTIME(TAKE_FRAMES, SKIP_RUNTIME, SKIP_RUNTIME)
}

// The body of a program whose name ends in _and_read.
static __always_inline int read_frames_late(void)
{
	struct workspace *space = array_at(&workspaces, 0);

	if (space)
		take_frames_of(space, READERS_AT_START, RUNTIME_COUNT);
	return 0;
}

// A tail call replaces only the function that makes it, so this one returns.
static __noinline int call_late_reader(void *ctx, void *successor)
{
	bpf_tail_call(ctx, successor, LATE_READERS);
	return 0;
}

// Fills in the workspace's interpreted frames, after open_runtime(). Kernels that cannot walk may
// lack such tail calls, so the programs that copy have all readers in them.
static __always_inline void take_runtime_frames(struct workspace *space, struct program program)
{
	if (program.kind == COPIES)
		take_frames_of(space, 0, RUNTIME_COUNT);
	else if (space->runtime.runtime < READERS_AT_START)
		take_frames_of(space, 0, READERS_AT_START);
	else if (config.has_tail_calls)
		call_late_reader(program.ctx, program.successor);
}
