// A process's table in the kernel (see include/rules.h): installing it, and finding the samples
// that used it after it had gone out of date.
#pragma once

#include "capture/stack_sample.h"
#include "proc/processes.h"
#include "sampler/tables.h"

// The frame of an address inside `mapping`. 0 if it has none, or its file is not open.
__u64 mapping_frame(const struct mapping *mapping, uint64_t process_addr);

// Whether to act on a sample's wish for a table. That takes a pass over the mappings, so a process
// that has many, and keeps changing them, is served only now and then.
bool process_table_take_turn(struct process *process, const struct sample_record *record);
// Opens the files of a process that has a modest number of them.
void process_table_open_files(struct processes *processes, struct process *process, uint32_t tid);
// Installs those mappings whose files are open, unless they have changed since `record`.
void process_table_install(struct tables *tables, struct process *process,
			   const struct sample_record *record);

// Returns how many of the sample's frames, from the leaf, lie in mappings that were still there at
// `last_ns`. If that is not all, `*stale_ns` is when the first of the others was replaced.
size_t process_table_fresh_frames(const struct process *process, uint32_t generation,
				  const struct stack_sample *sample, uint64_t last_ns,
				  uint64_t *stale_ns);
