// The names of the code that JVMs have run, as tables that a worker has made, within a budget.
#pragma once

#include "base/buffer.h"
#include "base/hashmap.h"
#include "base/list.h"
#include "runtime/jvm/records.h"
#include "symbolize/names.h"

struct jvm_code;

// All zeros is an empty one.
struct jvm_codes {
	struct hashmap by_key;	 // of the process and the code
	struct hashmap by_scope; // the code that has each JVM_SCOPE which has been given out
	struct list by_use;	 // the least recently used first
	size_t bytes;
	uint32_t period; // counts the calls of jvm_codes_trim()
};

void jvm_codes_free(struct jvm_codes *codes);

// Takes one table off the cursor, for the code that `frame` is in. False if it is damaged.
bool jvm_codes_add(struct jvm_codes *codes, uint64_t exec_id, __u64 frame, struct cursor *table);
// When the table for that frame's code was added, or NO_DEADLINE if there is none.
uint64_t jvm_codes_known_since(struct jvm_codes *codes, uint64_t exec_id, __u64 frame);
// A JVM_SCOPE with only what is certain of that frame, or JVM_UNKNOWN. Sets `*lacks_inlining` if
// calls may have been inlined there, and the JVM does not know which.
__u64 jvm_codes_resolve(struct jvm_codes *codes, uint64_t exec_id, __u64 frame,
			bool *lacks_inlining);
// Adds an address with that scope's frames to `names`. False if its code has been dropped.
bool jvm_codes_name(const struct jvm_codes *codes, __u64 scope_frame, struct names *names);
// Drops the least recently used beyond that size, and those not used for that many calls.
void jvm_codes_trim(struct jvm_codes *codes, size_t max_bytes, uint32_t max_periods);
