// Calls that may never return, because a filesystem is dead or a process holds a lock. Each runs on
// a spare thread, which is left behind if it takes too long. For any thread.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct timed_call;

struct timed_call_kind {
	void (*run)(struct timed_call *call);
	// Frees a call that its caller no longer waits for, whether it has run or not.
	void (*discard)(struct timed_call *call);
	// Whether the two would wait for the same thing. It must not look at what `run` writes.
	bool (*shares_fate)(const struct timed_call *call, const struct timed_call *stuck);
	// A call fails at once if this many that share its fate are stuck.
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
