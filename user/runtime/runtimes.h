// All the language runtimes of a capture. Each function calls the operation of the same name (see
// runtime/runtime.h) in every runtime, or in the one that the frame or the record belongs to.
#pragma once

#include "runtime/runtime.h"

// All zeros but for `host` is a start. It must not move.
struct runtimes {
	struct runtime_host host;
	void *each[RUNTIME_COUNT];
	size_t max_bytes;   // for all of them
	bool has_stepped;   // runtimes_find_stepper() has found one
	uint64_t last_code; // a hash of what on_new_code() was last called for
	__u64 frames[MAX_MIXED_FRAMES];
};

// Starts the host's thread. Its `max_bytes` is from then on each runtime's share.
int runtimes_start(struct runtimes *runtimes, struct error *err);
void runtimes_free(struct runtimes *runtimes);
// Waits until the host's thread has done all its jobs.
void runtimes_catch_up(struct runtimes *runtimes);

void runtimes_on_new_code(struct runtimes *runtimes, const struct process *process);
void runtimes_take_record(struct runtimes *runtimes, const struct record_header *header);
size_t runtimes_read_frames(struct runtimes *runtimes, const struct stopped_thread *thread,
			    __u64 *frames);
// The sample's new user frames last until the next call.
void runtimes_rewrite(struct runtimes *runtimes, const struct process *process,
		      struct sample *sample);
uint64_t runtimes_next_change_ns(struct runtimes *runtimes, const struct process *process,
				 const struct sample *sample);
bool runtimes_has_final_name(struct runtimes *runtimes, __u64 frame);
const struct runtime_module *runtimes_name_frame(struct runtimes *runtimes, __u64 frame,
						 struct names *names, uint64_t *address);
void runtimes_end_window(struct runtimes *runtimes);
void runtimes_tidy(struct runtimes *runtimes);
struct worker_usage runtimes_usage(const struct runtimes *runtimes);
char *runtimes_survey(uint32_t tid, struct mapped_file *file, const struct code_region *region);

// The runtime that steps through a process's generated code. All zeros if none does.
struct stepper {
	const struct runtime_ops *ops;
	void *runtime;
	enum runtime_index index;
	enum stepping stepping;
};

struct stepper runtimes_find_stepper(struct runtimes *runtimes, const struct process *process);

// For each runtime, its `export`.
const char *const *runtimes_exports(void);
// Tells them that a file of the process has the export of that runtime.
void runtimes_on_export(struct runtimes *runtimes, struct process *process, uint32_t module_id,
			size_t runtime);
// All zeros if no runtime has one for the process.
struct generated_rule runtimes_generated_rule(struct runtimes *runtimes,
					      const struct process *process);

// Returns only if no runtime has a worker with that role.
void runtimes_worker_main(const char *role, int argc, char **argv);
