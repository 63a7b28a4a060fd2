// The return addresses that uretprobes have replaced in one thread. The kernel puts the address of
// its trampoline in their place, and keeps the true ones in a list.
#pragma once

#include "include/native_walk.h"
#include "include/sample.h"

// The kernel's own limit.
#define MAX_PROBED_RETURNS 64

struct probed_return {
	__u64 callers_sp;
	__u64 return_addr;
};

struct probed_returns {
	__u64 trampoline; // 0 if the thread has met no probe
	__u64 count;
	struct probed_return items[MAX_PROBED_RETURNS]; // from the innermost
};

// A copy of a stack has them in a last page at this address, which no process can map.
#define PROBED_RETURNS_PAGE (-(__u64)STACK_PAGE_BYTES)

STEP_INLINE bool is_probed_return(const struct probed_returns *probed,
				  const struct native_walk *walk)
{
	return probed->trampoline && walk->registers.pc == probed->trampoline;
}

// The true return address, or 0. The list may also have calls that a longjmp has left.
STEP_INLINE __u64 probed_return_at(const struct probed_returns *probed, __u64 callers_sp)
{
	for (__u64 i = 0; i < MAX_PROBED_RETURNS && i < probed->count; i++) {
		if (probed->items[i].callers_sp == callers_sp)
			return probed->items[i].return_addr;
	}
	return 0;
}
