// Calls that may never return, because a filesystem is dead or a process holds a lock. Each runs on
// a spare thread, which is left behind if it takes too long. For any thread.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct timed_call;

// What a call would be waiting for, as two arbitrary numbers.
struct stall {
	uint64_t obstacle; // such as a filesystem, or one process's lock
	uint64_t owner;	   // who can put up such obstacles
};

// So many stuck calls of a kind can be one owner's, which leaves threads for the others.
#define MAX_STUCK_PER_OWNER 32

struct timed_call_kind {
	void (*run)(struct timed_call *call);
	// Frees a call that its caller no longer waits for, whether it has run or not.
	void (*discard)(struct timed_call *call);
	// Asked only if a call of this kind is stuck. It must not look at what `run` writes.
	struct stall (*blame)(const struct timed_call *call);
	// A call fails at once if this many are stuck at its obstacle.
	unsigned max_stuck;
};

// The first member of the caller's own struct, which is on the heap.
struct timed_call {
	const struct timed_call_kind *kind;
};

// Returns 0 once it has run. After a failure, such as -ETIMEDOUT, the call is no longer the
// caller's. A call that is working, or waiting for a CPU, gets ten times as long as one that is
// blocked.
int timed_call_run(struct timed_call *call, uint64_t timeout_ns);
