// A language runtime whose frames are not addresses in files. Each has a folder here and a line in
// include/runtimes.h. It does nothing until a process shows signs of it.
#pragma once

#include "include/native_walk.h"
#include "os/job_thread.h"
#include "proc/process_memory.h"
#include "proc/processes.h"
#include "runtime/families.h"
#include "runtime/tally.h"
#include "symbolize/names.h"
#include "worker/worker.h"

#define MAX_MIXED_FRAMES (MAX_USER_FRAMES + MAX_INTERPRETED_FRAMES)

// Generated code that has no name.
#define ANONYMOUS_MODULE "[anon]"

// The part of a copied stack that a runtime has stepped through.
struct runtime_walk {
	struct native_walk native; // at the first frame beyond it
	struct copy_range copied;
	uint32_t copy_was_cut;
	uint32_t result; // an enum stack_end, or END_COUNT if the stack goes on
	uint32_t frame_count;
	__u64 frames[MAX_USER_FRAMES];
};

// What a capture offers to its runtimes. It outlives them.
struct runtime_host {
	struct processes *processes;
	struct families families;  // its sampler is null if the kernel may not read their frames
	size_t max_bytes;	   // for the names that one runtime keeps
	bool keeps_native;	   // show an interpreter's own frames too
	bool is_finishing;	   // sampling has stopped, so slow work holds up nothing
	struct job_thread *thread; // for slow work
	struct worker_usage usage; // to which the runtimes add their brief workers'
	struct runtime_tally tallies[RUNTIME_COUNT];
	struct hashmap claimed; // the exec ids in which an interpreter has been seen running
	struct pool warnings;	// that have been given
	bool is_closing;	// the thread is being destroyed, and takes no more jobs
	// Whether any runtime's operation of this name says so.
	bool (*names_generated_code)(const struct runtime_host *host,
				     const struct process *process);

	// A request is slow work that samples wait for. Its id is the next number after this.
	uint64_t last_request;
	// Each request is answered once, in their order. `walk` is null unless a step has been
	// taken.
	void (*answered)(void *context, uint64_t request, const struct runtime_walk *walk);
	void *context;
};

// A thread that is not running, and whose frames are read from outside.
struct stopped_thread {
	uint64_t exec_id;
	uint64_t thread_pointer;
	struct process_memory *memory;
	bool is_main;
};

// What a runtime says of the frames that it has named, or failed to. The strings are static.
struct runtime_module {
	const char *path;
	const char *origin;
	const char *remedy;
};

// Which frames of a process its runtime steps through.
enum stepping {
	STEPS_NOTHING,
	STEPS_OWN_CODE, // see `steps_code`
	STEPS_RULELESS, // see rule_is_unsure()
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
	// Called after each drain, to let go of what ended processes had. Returns whether it holds
	// names: those that do share the memory for them.
	bool (*tidy)(void *runtime);

	// The rest may be null.

	// A symbol that only a file with the runtime exports. When a sample has shown such a file,
	// it becomes the process's `exporter`, and on_new_code() is called.
	const char *export;
	// The rule that the kernel has for the process's generated code, or zeros.
	struct generated_rule (*generated_rule)(void *runtime, const struct process *process);
	// Whether a frame has a name that will not change. It is then named before the next
	// tidying, and keeps the name in later windows.
	bool (*has_final_name)(void *runtime, __u64 frame);
	// Takes a record that the runtime's BPF code has sent.
	void (*take_record)(void *runtime, const struct record_header *header);
	// Gives the frames that the kernel would, up to MAX_INTERPRETED_FRAMES. Returns how many.
	size_t (*read_frames)(void *runtime, const struct stopped_thread *thread, __u64 *frames);
	// Whether it names the process's generated code by address.
	bool (*names_generated_code)(void *runtime, const struct process *process);
	// The first time after the sample's first event at which one of its frames came to mean
	// other code, or NO_DEADLINE. The events from then on are rewritten apart.
	uint64_t (*next_change_ns)(void *runtime, const struct process *process,
				   const struct sample *sample);
	// Called once all frames of a window have been named.
	void (*end_window)(void *runtime);
	// What a worker that lasts has used. For any thread.
	struct worker_usage (*usage)(void *runtime);
	// What it makes of a file that a running process has mapped, or NULL. The caller frees it.
	char *(*survey)(uint32_t tid, struct mapped_file *file, const struct code_region *region);
	// The main function of a worker whose role is the runtime's name.
	void (*worker_main)(int argc, char **argv);

	// A runtime that steps through its own code has all of these. The last three are called
	// only for a process that the first has claimed.

	enum stepping (*stepping)(void *runtime, const struct process *process);
	bool (*steps_code)(void *runtime, const struct process *process, uint64_t process_addr);
	// Starts stepping through the sample's copy of its stack, from there. Returns the request.
	uint64_t (*step)(void *runtime, const struct process *process, const struct sample *sample,
			 const struct native_walk *from);
	// Starts reading what it needs to rewrite those frames. Returns the request, or 0 for none.
	uint64_t (*prepare)(void *runtime, const struct process *process, struct frames frames);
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

// Names are dropped only after a drain, and until then may take a few times their share.
static inline bool runtime_has_room(const struct runtime_host *host, size_t used_bytes)
{
	return used_bytes < 3 * host->max_bytes;
}

// Logs "SUBJECT: WHY", once for each reason.
void runtime_warn(struct runtime_host *host, const char *subject, const char *why);
