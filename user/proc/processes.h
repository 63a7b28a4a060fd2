// What each process had mapped and when: from side-band records, and from /proc for what is older
// than the capture or was lost.
#pragma once

#include "base/error.h"
#include "proc/process.h"

// What a sample says of its process.
struct sampled_task {
	uint32_t pid;
	uint32_t tid; // 0 if not known
	uint64_t time_ns;
	uint64_t exec_id;
	uint64_t family;
	uint64_t start_stack;
	uint64_t mount_namespace; // 0 if not known
};

struct processes_options {
	struct files *files; // must outlive the processes
	// For the mappings of all processes; 0 for no limit. See proc/mapping_budget.h.
	size_t max_bytes;
	// Otherwise only those are followed that were added or sampled, and their descendants.
	bool follow_all;
	// Called when the code of the process with that pid is no longer what it was.
	void (*changed)(void *context, uint32_t pid);
	// Passes each event up to that time to processes_apply(), and returns how many there were.
	size_t (*read_events)(void *context, uint64_t until_ns);
	// Called when a listing that processes_find_code() had promised is at hand.
	void (*listed)(void *context, struct process *process);
	void *context;
};

struct processes;

int processes_create(const struct processes_options *options, struct processes **out,
		     struct error *err);
void processes_destroy(struct processes *processes);

void processes_add(struct processes *processes, uint32_t pid);

void processes_apply(struct processes *processes, const struct process_event *event);
// Reads the events up to now, and returns how many there were.
size_t processes_update(struct processes *processes);

// Readable when there is something to collect: long lists of mappings are read in the background.
int processes_fd(const struct processes *processes);
void processes_collect(struct processes *processes);
// Once sampling has stopped, they are read as fast as they can be.
void processes_hurry(struct processes *processes);

// The process lasts until processes_forget() is called with a time after its end.
struct process *processes_find(struct processes *processes, const struct sampled_task *task);

struct code_search {
	uint64_t process_addr;
	uint64_t time_ns;
	uint32_t tid;	 // 0 if not known
	bool is_certain; // the process has run code there, as opposed to holding such an address
	bool may_wait;	 // set by the search: it failed, and a listing that may help is on its way
};

// NULL if no code is known to have been there. Asks /proc if that may know better.
struct mapping *processes_find_code(struct processes *processes, struct process *process,
				    struct code_search *search);
// NULL if that pid is not followed.
const struct process *processes_latest(struct processes *processes, uint32_t pid);
// Opens the mapping's file, if it has one and that has not been done. A cursory try may leave it
// without one.
void processes_open_file(struct processes *processes, struct process *process, uint32_t tid,
			 const struct mapping *mapping, bool is_cursory);
// The same for the file that a mapping may be a copy of, or for any that a runtime needs.
void processes_open_source(struct processes *processes, struct process *process, uint32_t tid,
			   struct mapping_source *source);
// Those that were added or sampled, their descendants, and with `follow_all` any that was seen.
// Each is listed until it has been found to have ended.
void processes_list_running(const struct processes *processes,
			    void (*take)(void *context, uint32_t pid), void *context);

// No record says when a process's last thread exits, so this asks /proc.
void processes_find_ended(struct processes *processes);
// No record tells of unmapping either. This asks /proc about those that seem to have done some.
void processes_find_unmapped(struct processes *processes);
// Forgets what no sample from `before_ns` on can need. All earlier samples have been seen.
void processes_forget(struct processes *processes, uint64_t before_ns);
