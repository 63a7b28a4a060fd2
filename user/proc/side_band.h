// The records of forks, execs, exits and mappings that perf writes on each CPU, merged by time.
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "proc/event.h"

struct side_band;

// `ring_bytes` is for each CPU, or 0 for the default. A wake-up interrupts the process that caused
// the record, so if `is_continuous` there is one only when a ring has filled by a quarter. Writing
// a record slows that process too, so with rings of the default size a flood then pauses all
// records.
int side_band_create(size_t ring_bytes, bool is_continuous, struct side_band **out,
		     struct error *err);
void side_band_destroy(struct side_band *band);

// Readable once after a wake-up. Any poll clears that, even of an epoll descriptor
// that holds this one, so read after every wait.
int side_band_fd(const struct side_band *band);

// Hands over the events up to `until_ns`, which is in the past, in order. Makes a system call only
// for a ring that was nearly full. Returns how many records there were.
size_t side_band_read(struct side_band *band, uint64_t until_ns,
		      void (*take)(void *context, const struct process_event *event),
		      void *context);
// Starts listening on CPUs that have come online, or after a pause. The next read then reports a
// gap.
void side_band_follow_cpus(struct side_band *band);

struct side_band_losses {
	uint64_t records; // that the kernel has said that it dropped
	uint64_t gaps;	  // times that records were, or may have been, lost
};

struct side_band_losses side_band_losses(const struct side_band *band);
