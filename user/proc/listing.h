// One reading of a process's mappings from /proc, and what a process learns from it.
#pragma once

#include "proc/memory_map.h"
#include "proc/process.h"

struct address_range {
	uint64_t start;
	uint64_t end;
};

struct listing {
	// What is asked.
	uint32_t pid;	   // 0 if the process has ended
	uint32_t tid;	   // to try first; may be 0
	uint32_t ancestor; // whose mappings it has inherited, or 0
	uint64_t start_stack;
	uint64_t wanted_ns; // the time of the sample that needs it

	// What listing_read() gives.
	int result;
	bool is_own; // it is of the process itself, and not of its ancestor
	uint64_t listed_ns;
	size_t line_count; // in all tries
	struct region_list list;

	// What the process has mapped since it was asked for, which the list may or may not show.
	VEC(struct address_range) remapped;
};

struct listing *listing_create(const struct process *process, uint32_t tid, uint64_t wanted_ns);
void listing_destroy(struct listing *listing);

// For any thread. It does not touch `remapped`.
void listing_read(struct listing *listing, struct memory_map_limits limits);
void listing_note_mapping(struct listing *listing, const struct code_region *region);

// Brings the process up to date, and makes it sparse if it would have more than `max_mappings`.
// Returns whether its known code has changed.
bool listing_apply(const struct listing *listing, struct process_code *code, size_t max_mappings);
// After that, gives a sparse process the mapping at that address, if there is one. Returns the
// same.
bool listing_pick(const struct listing *listing, struct process_code *code, uint64_t process_addr,
		  size_t max_mappings);
