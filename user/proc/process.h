// A process from its fork or exec to its next exec or its exit. Those of one pid form a list, with
// the latest first.
#pragma once

#include "base/buffer.h"
#include "proc/process_code.h"

// How a process's files are reached. Only proc/opener.c changes the first three.
struct process_files {
	struct root *root;	  // null until a file has been opened
	bool has_looked;	  // until then `root` is that of a file which was open already
	uint32_t live_tid;	  // that last served to look into /proc
	uint32_t opened;	  // how many, so far
	uint64_t mount_namespace; // when it was last sampled; 0 if not known
};

// Of the table of a process's mappings that the kernel has.
struct table_state {
	uint64_t stamp;	     // a hash of what it was made from
	uint64_t due_ns;     // no new one is made before this
	uint64_t code_pages; // as the last sample that wanted one counted them
	uint64_t dropped_ns; // when it was removed to save memory, or 0
};

struct process {
	uint32_t pid;
	uint32_t parent_pid; // 0 if not known
	// These three are 0 until it has been sampled. Forks share the last two.
	uint64_t exec_id;
	uint64_t family;
	uint64_t start_stack;
	bool is_fork;
	struct process *older;

	uint64_t started_ns;
	uint64_t active_ns; // when it last started, changed its code or was sampled
	uint64_t ended_ns;  // NO_DEADLINE while it may be running
	bool may_have_ended;
	unsigned pins; // it is not forgotten while it has any

	struct process_code code;
	// What it has mapped since `code` was brought up to date. Most processes end without a
	// sample, and then never need that.
	struct buffer deferred;
	struct process_files files;
	struct table_state table;
	// The first file on its stacks whose exports are those of a language runtime, or zeros.
	struct {
		uint32_t module_id;
		uint32_t runtime;
	} exporter;
};

// With nothing mapped. It takes over from `older`, which may be null.
struct process *process_create(uint32_t pid, uint64_t started_ns, struct process *older);
void process_destroy(struct process *process);
void process_note_activity(struct process *process, uint64_t time_ns);
