// A folder of window files, with a limit on their total size. It touches only regular files that
// have a window's name, and one temporary file. It is for one thread, and locks other agents out.
// If the folder is moved, deleted or mounted over, work goes on in whatever folder is at the path.
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "store/window_name.h"
#include "store/window_queue.h"

#define FOLDER_NO_OWNER ((uid_t)-1)

struct folder_options {
	const char *path; // is created if need be, and must outlive the window_folder
	uint64_t max_bytes;
	uid_t owner; // of what is created, or FOLDER_NO_OWNER
	gid_t group;
};

struct folder_entry {
	struct window_name name;
	uint64_t bytes; // in whole blocks
};

struct window_folder {
	// Any thread may read these three.
	_Atomic uint64_t count;
	_Atomic uint64_t bytes;	  // in whole blocks
	_Atomic uint64_t evicted; // files deleted to make room, which is done oldest first
	struct window_name last_evicted;
	VEC(struct folder_entry) oldest; // at most `max_listed`, by window_name_compare()

	struct folder_options options;
	const char *suffix;
	size_t max_listed;
	int fd; // -1 while the path cannot be opened
	uint64_t block_size;
	uint64_t next_sequence;
	uint64_t changed_ns; // the folder's mtime after this process last changed or listed it
	bool is_disk_full;   // even after files were evicted
};

// The folder has to be closed whatever the result.
int window_folder_open(struct window_folder *folder, const struct folder_options *options,
		       const char *suffix, size_t max_listed, struct error *err);
void window_folder_close(struct window_folder *folder);
// Brings the counts and `oldest` up to date with changes that others have made.
int window_folder_refresh(struct window_folder *folder, struct error *err);

// The newest window stays even if it alone is over the limit. -ENOSPC stands for a quota too.
int window_folder_add(struct window_folder *folder, const struct window_file *file,
		      struct error *err);
// Gives a window other contents, under the same name.
int window_folder_replace(struct window_folder *folder, const struct window_name *name,
			  const struct buffer *bytes, struct error *err);
int window_folder_read(struct window_folder *folder, const struct window_name *name,
		       struct buffer *out, struct error *err);
int window_folder_remove(struct window_folder *folder, const struct window_name *name,
			 struct error *err);
