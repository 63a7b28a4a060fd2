// A process from its fork or exec to its next exec or its exit. Those of one pid form a list, with
// the latest first.
#pragma once

#include "proc/address_space.h"

// With its source, path and node in the tree.
#define MAPPING_BYTES 288

struct listing;

struct process {
	uint32_t pid;
	uint32_t parent_pid; // 0 if not known
	uint64_t started_ns;
	uint64_t ended_ns; // NO_DEADLINE while it may be running
	uint64_t exec_id;  // 0 until it has been sampled
	// These two are known once it has been sampled, too. Forks share them.
	uint64_t family;
	uint64_t start_stack;
	struct process *older;

	struct address_space *space;
	uint64_t program_addr; // inside its main binary, or 0
	// Unless this is 0, the address space lacks what that process had before the capture.
	uint32_t unlisted_pid;
	uint64_t listed_ns;	 // when /proc was last asked; 0 if it should be asked again
	uint64_t verified_ns;	 // when /proc last answered
	struct listing *listing; // that is on its way, or null
	bool listing_failed;	 // the last time
	bool lists_slowly;	 // it has too many mappings to list between two samples
	// Changes from this time on may have gone unseen. NO_DEADLINE if there were none.
	uint64_t records_lost_ns;
	// It has too many mappings to keep them all, so those that samples need are taken from
	// /proc.
	bool is_sparse;
	uint64_t unrecorded_ns; // the last time that it mapped code which was not kept

	uint64_t mount_namespace;  // when it was last sampled; 0 if not known
	struct root *root;	   // null until a file has been opened
	uint32_t live_tid;	   // that last served to look into /proc
	uint64_t active_ns;	   // when it started, changed its code or was sampled
	uint64_t table_dropped_ns; // since when the kernel has had no table for it, to save memory;
				   // or 0
	bool is_fork;
	bool may_have_ended;
	bool may_have_unmapped;
	size_t listed_mappings; // how many were left when /proc was last asked about that

	// For the user of the process.
	unsigned pins; // it is not forgotten while it has any
	uint32_t sampled_mappings;
	uint64_t table_stamp;
	uint64_t table_due_ns;
	uint64_t code_pages;
};

// With nothing mapped. It takes over from `older`, which may be null.
struct process *process_create(uint32_t pid, uint64_t started_ns, struct process *older);
void process_destroy(struct process *process);
void process_inherit(struct process *child, const struct process *parent);
void process_note_activity(struct process *process, uint64_t time_ns);
// Takes in a new mapping, unless it would then have more than `max_mappings`. Returns whether its
// known code has changed.
bool process_map(struct process *process, const struct code_region *region, uint64_t time_ns,
		 size_t max_mappings);
// Keeps only its first mappings and those that have been sampled, and at most `max_mappings`.
void process_make_sparse(struct process *process, uint64_t time_ns, size_t max_mappings);
// Leaves it as one whose beginning was not seen.
void process_drop_mappings(struct process *process);
// About what its mappings take, or its share of them if forks share them.
size_t process_memory(const struct process *process);

// NULL if no code is known to have been there.
struct mapping *process_find_code(const struct process *process, uint64_t process_addr,
				  uint64_t time_ns);
// Whether all the code that it had at that time is known.
bool process_is_known_at(const struct process *process, uint64_t time_ns);
