// The windows that wait to be sent: on disk, or in memory while the disk takes none. The spool is
// for one thread, but any thread may read its counts.
#pragma once

#include "base/log_limit.h"
#include "export/retry_pause.h"
#include "store/window_folder.h"

// Why a window has left the spool.
enum window_result {
	WINDOW_SENT,
	WINDOW_EMPTY,
	WINDOW_REJECTED,
	WINDOW_DAMAGED,
	WINDOW_SPOOL_FULL,
	WINDOW_NO_ROOM, // neither on disk nor in memory
	WINDOW_RESULT_COUNT,
};

struct spooled_window {
	struct window_name name; // in memory its sequence is 0, which sorts it before the files
	struct buffer bytes;	 // empty while it waits on disk
	bool is_on_disk;
	bool is_deferred; // it was taken and not finished, and lets later windows go first

	// These are the sender's.
	struct retry_pause pause;
	VEC(uint32_t) throttled_series; // unless empty, it also waits until one of them is due
	bool was_rejected;		// in part
};

struct spool {
	struct window_folder folder;
	const char *option; // for messages: "spool" stands for --spool and --max-spool
	// By name: the windows in memory, the deferred files, and the oldest of the other files.
	VEC(struct spooled_window) waiting;
	struct spooled_window taken; // the one that is being sent
	bool taken_was_evicted;
	size_t max_memory_bytes;
	struct log_limit failing;
	struct log_limit overflowing;

	_Atomic uint64_t deferred;
	_Atomic uint64_t in_memory; // and not on disk
	_Atomic uint64_t write_failures;
	_Atomic uint64_t results[WINDOW_RESULT_COUNT];
};

// The spool has to be closed whatever the result.
int spool_open(struct spool *spool, const char *option, const struct folder_options *options,
	       size_t max_memory_bytes, struct error *err);
void spool_close(struct spool *spool);

void spool_add(struct spool *spool, const struct window_file *file);
// Brings `waiting` up to date with the folder, while no window is taken.
void spool_refresh(struct spool *spool);
// Moves one of `waiting` to `taken`, and reads its bytes. Fails with -EAGAIN, and takes nothing, if
// they cannot be read just now. After any other result the window has to be removed or deferred.
int spool_take(struct spool *spool, struct spooled_window *window, struct error *err);
void spool_remove_taken(struct spool *spool, enum window_result result);
// `has_changed` says that the caller has replaced the window's bytes, by those left to send.
void spool_defer_taken(struct spool *spool, bool has_changed);
