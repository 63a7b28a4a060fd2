// The names of the code that a runtime's processes have run, as tables that a worker has made,
// within a budget.
#pragma once

#include "base/buffer.h"
#include "base/hashmap.h"
#include "base/list.h"
#include "runtime/vm/frames.h"
#include "symbolize/names.h"

// Code that could not be read counts as known for this long.
#define VM_RETRY_NS 20000000

struct vm_code;

// All zeros is an empty one.
struct vm_codes {
	struct hashmap by_key;	 // of the process and the code
	struct hashmap by_scope; // the code that has each VM_SCOPE which has been given out
	struct list by_use;	 // the least recently used first
	size_t bytes;
	uint32_t period; // counts the calls of vm_codes_trim()
};

void vm_codes_free(struct vm_codes *codes);

// Takes one table off the cursor, for the code that the site is in. False if it is damaged.
bool vm_codes_add(struct vm_codes *codes, uint64_t exec_id, struct vm_site site,
		  struct cursor *table);
// When the table for that site's code was added, or NO_DEADLINE if there is none.
uint64_t vm_codes_known_since(struct vm_codes *codes, uint64_t exec_id, struct vm_site site);
// A VM_SCOPE with only what is certain of that site, or VM_UNKNOWN. Sets `*lacks_inlining` if
// calls may have been inlined there, and the runtime does not know which.
__u64 vm_codes_resolve(struct vm_codes *codes, uint64_t exec_id, struct vm_site site,
		       bool *lacks_inlining);
// Adds an address with that scope's frames to `names`. False if its code has been dropped.
bool vm_codes_name(const struct vm_codes *codes, __u64 scope_frame, struct names *names);
// Drops the least recently used beyond that size, and those not used for that many calls.
void vm_codes_trim(struct vm_codes *codes, size_t max_bytes, uint32_t max_periods);
