// A process's table in the kernel (see include/rules.h): installing it, and finding the samples
// that used it after it had gone out of date.
#pragma once

#include "proc/processes.h"
#include "sampler/sample.h"
#include "sampler/tables.h"

// The frame of an address inside `mapping`. 0 if it has none, or its file is not open.
__u64 mapping_frame(const struct mapping *mapping, uint64_t process_addr);

// Whether the sample shows that the process needs a new table, and it is time to make one. That
// takes a pass over the mappings, so a process that keeps changing many gets one only now and then.
bool process_table_is_due(struct process *process, const struct sample *sample);
// Opens the files of a process that has a modest number of them.
void process_table_open_files(struct processes *processes, struct process *process, uint32_t tid,
			      bool is_unhurried);
// Installs those mappings whose files are open, unless they have changed since `record`.
// For `is_stepped` see struct table_header.
void process_table_install(struct tables *tables, struct process *process,
			   const struct sample_record *record, bool is_stepped);

// Returns how many of the sample's user frames, from the leaf, lie in mappings that were still
// there at its last time. `*stale_ns` is when the first of the others was replaced, or else
// NO_DEADLINE.
size_t process_table_fresh_frames(const struct process *process, const struct sample *sample,
				  uint64_t *stale_ns);
