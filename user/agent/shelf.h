// A folder of windows that keeps to a size. It touches only regular files that have a window's
// name, and one temporary file. It is for one thread, and locks other agents out. If its path comes
// to mean another folder, or none, it leaves the old folder as it is and goes on at the path.
#pragma once

#include <sys/types.h>

#include "agent/window_name.h"
#include "agent/window_queue.h"
#include "base/buffer.h"
#include "base/error.h"

#define SHELF_NO_OWNER ((uid_t)-1)

struct shelf_place {
	const char *path; // is created if need be, and must outlive the shelf
	uint64_t max_bytes;
	uid_t owner; // of what is created, or SHELF_NO_OWNER
	gid_t group;
};

struct shelf_options {
	struct shelf_place place;
	const char *suffix;
	// Told of each window that makes way for a newer one.
	void (*evicted)(void *context, const struct window_name *name);
	void *context;
	bool lists_all; // or else it remembers only the oldest windows
};

struct shelf_entry {
	struct window_name name;
	uint64_t bytes; // in whole blocks
};

// Any thread may read these.
struct shelf_contents {
	_Atomic uint64_t count;
	_Atomic uint64_t bytes; // in whole blocks
};

struct shelf;

int shelf_open(const struct shelf_options *options, struct shelf **out, struct error *err);
void shelf_close(struct shelf *shelf);
const struct shelf_contents *shelf_contents(const struct shelf *shelf);

// The newest window stays even if it alone is over the size. -ENOSPC stands for a quota too.
int shelf_add(struct shelf *shelf, const struct window_file *file, struct error *err);
// Gives a window other contents, under the same name.
int shelf_replace(struct shelf *shelf, const struct window_name *name, const struct buffer *bytes,
		  struct error *err);
// In the order of window_name_compare(). The list lasts until the next call on the shelf.
const struct shelf_entry *shelf_list(struct shelf *shelf, size_t *count);
int shelf_read(struct shelf *shelf, const struct window_name *name, struct buffer *out,
	       struct error *err);
int shelf_remove(struct shelf *shelf, const struct window_name *name, struct error *err);
