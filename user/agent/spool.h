// The windows that wait to be pushed: on disk, or in memory while the disk takes none. The one that
// is being sent is in memory too. It is for one thread, but any may read the counts.
#pragma once

#include "agent/complaint.h"
#include "agent/shelf.h"

// All zeros is a closed one.
struct spool {
	struct shelf *shelf;
	struct window_queue held;
	struct complaint failing;
	struct complaint overflowing;

	bool is_taken_on_disk;
	struct window_name taken;
	uint64_t first_sequence; // those before it are done with, and could not be deleted
	uint64_t aside_sequence; // those before it are passed over until a later one is removed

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
// Appends the next window to `out`. Fails with -ENODATA if there is none, and -EAGAIN if it cannot
// be read just now. After any other result it has to be removed before another is taken.
int spool_take(struct spool *spool, struct buffer *out, struct error *err);
void spool_remove_taken(struct spool *spool);
// Instead of that: it comes up again after a later one. False, and it stays taken, if it is not on
// disk or there is no later one.
bool spool_set_taken_aside(struct spool *spool);

uint64_t spool_count(const struct spool *spool);
