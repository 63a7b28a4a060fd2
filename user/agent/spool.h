// The windows that wait to be pushed: on disk, or in memory while the disk takes none. The one that
// is being sent is in memory too. It is for one thread, but any may read the counts.
#pragma once

#include "agent/complaint.h"
#include "agent/retry_pause.h"
#include "agent/shelf.h"

// What the sender knows of a window that it could not finish.
struct deferral {
	struct retry_pause pause;
	VEC(uint64_t) throttled_series; // unless empty, it also waits until one of them is due
	bool was_rejected;		// in part
};

struct deferred_window {
	struct window_name name; // all zeros for one in memory
	struct buffer bytes;	 // empty for one on disk
	struct deferral deferral;
};

// All zeros is a closed one.
struct spool {
	struct shelf *shelf;
	struct window_queue held;
	struct complaint failing;
	struct complaint overflowing;

	enum {
		TAKEN_NONE,
		TAKEN_ON_DISK,
		TAKEN_IN_MEMORY,
		TAKEN_EVICTED,
	} taken_state;
	struct window_name taken;
	VEC(struct deferred_window) deferred; // by name, so those in memory come first
	size_t deferred_bytes;		      // of those in memory

	_Atomic uint64_t deferred_count;
	_Atomic uint64_t in_memory; // and not on disk
	_Atomic uint64_t write_failures;
	_Atomic uint64_t evicted;
	_Atomic uint64_t unheld; // had room neither on disk nor in memory
};

int spool_open(struct spool *spool, const struct shelf_place *place, size_t max_held_bytes,
	       struct error *err);
void spool_close(struct spool *spool);

// Takes the file over.
void spool_add(struct spool *spool, struct window_file *file);
// Appends to `out` the next window that is not deferred. Fails with -ENODATA if there is none, and
// -EAGAIN if it cannot be read just now. After any other result it has to be removed or deferred
// before another is taken.
int spool_take(struct spool *spool, struct buffer *out, struct error *err);
// The same for one of `deferred`, just after spool_take() has found none.
int spool_take_deferred(struct spool *spool, struct deferred_window *window, struct buffer *out,
			struct error *err);
void spool_remove_taken(struct spool *spool);
// `bytes` is what is left to send. If `has_changed`, that replaces the window's file. The deferral
// is copied.
void spool_defer_taken(struct spool *spool, const struct buffer *bytes, bool has_changed,
		       const struct deferral *deferral);

uint64_t spool_count(const struct spool *spool);
