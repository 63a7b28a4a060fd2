// What every runtime is given.
#pragma once

#include "os/job_thread.h"
#include "proc/processes.h"
#include "sampler/interpreters.h"

// What it points to must outlive the runtime.
struct runtime_options {
	struct processes *processes;
	struct interpreters *interpreters; // null if the kernel may not read their frames
	size_t max_bytes;		   // for the names that it keeps
	bool keeps_native;		   // show an interpreter's own frames too
	struct job_thread *thread;
};

// NULL once that process has been forgotten, which is after its last sample.
static inline const struct process *runtime_find_process(const struct runtime_options *options,
							 uint32_t pid, uint64_t exec_id)
{
	const struct process *process = processes_latest(options->processes, pid);

	while (process && process->exec_id != exec_id)
		process = process->older;
	return process;
}
