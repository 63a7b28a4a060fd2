// Which generated function was at each address, now and a short while ago.
#pragma once

#include "base/pool.h"
#include "runtime/perf_map/jitdump.h"
#include "symbolize/names.h"

struct placement;
struct function;

// All zeros is an empty one.
struct code_history {
	void *current;		       // a tree of placements, by address
	VEC(struct placement *) ended; // in the order in which they did
	struct function *announced;    // whose lines have come, and whose load has not
	struct pool files;
	size_t bytes;	    // of memory
	bool is_incomplete; // some functions had no room
	bool has_own_clock; // the times in the digests are of no use
	bool has_plain_lines;
};

void code_history_free(struct code_history *history);

// Takes the changes of a digest, which is untrusted, of what was in the file at `read_ns`. Past
// `max_bytes` of memory, a load only takes away the functions that it overlaps.
void code_history_add(struct code_history *history, struct cursor changes, uint64_t read_ns,
		      size_t max_bytes);

// False if no function is known to have been there then. The strings last until more is added.
bool code_history_find(const struct code_history *history, uint64_t process_addr, uint64_t time_ns,
		       struct source_frame *out);
// The first time after `time_ns` at which a function came to that address or left it, or
// NO_DEADLINE.
uint64_t code_history_next_change(const struct code_history *history, uint64_t process_addr,
				  uint64_t time_ns);
