// A limit on how much of its mapped files a process has in memory. A heap limit does not count
// those pages, and one pass over a large file would bring in all of it. For a process with one
// thread.
#pragma once

#include <stddef.h>

// From now on, a timer of CPU time drops the pages of the tracked mappings whenever more than
// `max_bytes` have come in. They return when they are read. Opens a file in /proc, and keeps it.
int file_pages_limit(size_t max_bytes);
// Drops them now, for a process that is about to sleep.
void file_pages_drop(void);

// For a mapping that is never written to. Past a few dozen, more are not tracked.
void file_pages_track(const void *start, size_t size);
void file_pages_untrack(const void *start);
