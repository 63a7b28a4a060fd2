// Adds the frames of a process's language runtime to a sample (see include/runtimes.h). The
// Makefile passes each header of bpf/runtime to the compiler with -include.
#pragma once

#include "bpf/state.h"

DEFINE_MAP(runtime_processes, BPF_MAP_TYPE_HASH, __u64, struct runtime_process,
	   MAX_RUNTIME_PROCESSES, 0);

#define TAKE_FRAMES(name)                                                                          \
	if (runtime == RUNTIME_##name)                                                             \
		name##_take_frames(space, (const void *)process->data);

// Fills in the workspace's interpreted frames.
static __always_inline void take_runtime_frames(struct workspace *space)
{
	const struct shared_state *state = array_at(&shared_state, 0);
	const struct sample_owner *owner = &space->record.key.owner;

	if (!state || !state->runtime_process_count)
		return;
	const struct runtime_process *process =
		bpf_map_lookup_elem(&runtime_processes, &owner->exec_id)
			?: bpf_map_lookup_elem(&runtime_processes, &owner->family);

	if (!process)
		return;
	__u64 runtime = process->runtime;

	FOR_EACH_RUNTIME(TAKE_FRAMES, SKIP_RUNTIME, SKIP_RUNTIME)
}
