// Samples that wait for rules or for a listing of mappings, within a limit of memory. No one cause
// of waiting can take all of the room, so a file that has stalled leaves some for the others.
#pragma once

#include "base/hashmap.h"
#include "base/list.h"
#include "proc/process.h"
#include "sampler/sample.h"
#include "unwind/finish.h"

// In place of the id of the module whose rules a sample waits for.
#define CAUSE_LISTING 0
#define CAUSE_CODE_FINDER (1U << 31)
#define CAUSE_RUNTIME(pid) (1U << 31 | (pid))

// A sample on its way to a final stack.
struct pending_sample {
	struct sample sample;
	struct process *process;
	struct stack_walk walk; // which has the user frames
	bool is_translated;	// the frames that came as addresses have their files
	bool is_walked;		// so that it waits at most for what its runtime needs to rewrite it
	__u64 missing_frame;	// the last whose rule was asked for

	// While it waits it owns a copy of what the sample points to.
	bool is_waiting;
	uint32_t cause;
	uint64_t awaited; // a page's key, a runtime's request, or the address of the process
	struct list_link link;
};

// All zeros but for `max_bytes` is an empty one.
struct waiting_room {
	size_t max_bytes;
	size_t bytes;
	struct hashmap bytes_by_cause;
	struct list samples;
};

// Gives a copy that waits for that cause, or NULL if there is no room. A sample that is waiting
// already only changes its cause. Its process is pinned meanwhile.
struct pending_sample *waiting_room_enter(struct waiting_room *room, struct pending_sample *sample,
					  uint32_t cause);
// Frees the copy.
void waiting_room_leave(struct waiting_room *room, struct pending_sample *sample);
// It is empty.
void waiting_room_free(struct waiting_room *room);

// The time of the oldest sample, or NO_DEADLINE.
uint64_t waiting_room_oldest_ns(const struct waiting_room *room);
