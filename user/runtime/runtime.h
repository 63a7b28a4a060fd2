// A language runtime whose frames are not addresses in files. Each has a folder here and a line in
// include/runtimes.h. It does nothing until a process shows signs of it.
#pragma once

#include "os/job_thread.h"
#include "proc/process_memory.h"
#include "proc/processes.h"
#include "runtime/families.h"
#include "symbolize/names.h"
#include "worker/worker.h"

#define MAX_MIXED_FRAMES (MAX_USER_FRAMES + MAX_INTERPRETED_FRAMES)

// Generated code that has no name.
#define ANONYMOUS_MODULE "[anon]"

// What a capture offers to its runtimes. It outlives them.
struct runtime_host {
	struct processes *processes;
	struct families families;  // its sampler is null if the kernel may not read their frames
	size_t max_bytes;	   // for the names that one runtime keeps
	bool keeps_native;	   // show an interpreter's own frames too
	bool is_finishing;	   // sampling has stopped, so slow work holds up nothing
	struct job_thread *thread; // for slow work
	struct worker_usage usage; // to which the runtimes add their workers'
};

// A thread that is not running, and whose frames are read from outside.
struct stopped_thread {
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

struct runtime_ops {
	void *(*create)(struct runtime_host *host);
	// Called after the host's thread has been destroyed.
	void (*destroy)(void *runtime);
	// Looks for signs of the runtime in a process whose code is new, once its files are open.
	void (*on_new_code)(void *runtime, const struct process *process);
	// Puts the runtime's frames into the user stack. `frames` is where the sample's user frames
	// are, and has room for MAX_MIXED_FRAMES.
	void (*rewrite)(void *runtime, const struct process *process, struct sample *sample,
			__u64 *frames);
	// Names one of those frames, before its window ends. It adds one address to `names`, and
	// gives the address of the frame's location.
	const struct runtime_module *(*name_frame)(void *runtime, __u64 frame, struct names *names,
						   uint64_t *address);
	// Called after each drain, to let go of what ended processes had.
	void (*tidy)(void *runtime);

	// The rest may be null.

	// Whether a frame has a name that will not change. It is then named before the next
	// tidying, and keeps the name in later windows.
	bool (*has_final_name)(void *runtime, __u64 frame);
	// Takes a record that the runtime's BPF code has sent.
	void (*take_record)(void *runtime, const struct record_header *header);
	// Gives the frames that the kernel would, up to MAX_INTERPRETED_FRAMES. Returns how many.
	size_t (*read_frames)(void *runtime, const struct stopped_thread *thread, __u64 *frames);
	// Called once all frames of a window have been named.
	void (*end_window)(void *runtime);
	// The main function of a worker whose role is the runtime's name.
	void (*worker_main)(int argc, char **argv);
};

// NULL once that process has been forgotten, which is after its last sample.
static inline const struct process *runtime_find_process(const struct runtime_host *host,
							 uint32_t pid, uint64_t exec_id)
{
	const struct process *process = processes_latest(host->processes, pid);

	while (process && process->exec_id != exec_id)
		process = process->older;
	return process;
}
