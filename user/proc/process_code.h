// What is known of one process's code, and how far that can be trusted.
#pragma once

#include "proc/address_space.h"

// With its source, path and node in the tree.
#define MAPPING_BYTES 320

struct listing;

struct process_code {
	struct address_space *space;
	uint64_t program_addr;	   // inside its main binary, or 0
	uint32_t sampled_mappings; // how often one has been marked as sampled

	// Unless this is 0, the address space lacks what that process had before the capture.
	uint32_t unlisted_pid;
	// Changes from this time on may have gone unseen. NO_DEADLINE if there were none.
	uint64_t records_lost_ns;
	// It has too many mappings to keep them all, so those that samples need come from /proc.
	bool is_sparse;
	uint64_t unrecorded_ns; // the last time that it mapped code which was not kept
	bool may_have_unmapped;

	// Of asking /proc for a list of its mappings.
	uint64_t listed_ns;	 // when it was last asked; 0 if it should be asked again
	uint64_t verified_ns;	 // when it last answered
	size_t listed_mappings;	 // how many there were then
	struct listing *listing; // that is on its way, or null
	bool listing_failed;	 // the last time
	bool lists_slowly;	 // there are too many mappings to list between two samples
};

// The code of a fork starts as its parent's.
void process_code_inherit(struct process_code *child, const struct process_code *parent);
// Takes in a new mapping, unless there would then be more than `max_mappings`. Returns whether the
// known code has changed.
bool process_code_map(struct process_code *code, const struct code_region *region, uint64_t time_ns,
		      size_t max_mappings);
// Keeps only the first mappings and those that have been sampled, and at most `max_mappings`.
void process_code_make_sparse(struct process_code *code, uint64_t time_ns, size_t max_mappings);
// Drops the mappings of that process, which then have to be listed again.
void process_code_drop(struct process_code *code, uint32_t pid);
// About what the mappings take, or this process's share if forks share them.
size_t process_code_memory(const struct process_code *code);

// NULL if no code is known to have been there.
struct mapping *process_code_find(const struct process_code *code, uint64_t process_addr,
				  uint64_t time_ns);
// Whether all the code that the process had at that time is known.
bool process_code_is_known_at(const struct process_code *code, uint64_t time_ns);
