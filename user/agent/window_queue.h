// Finished windows in memory, as gzipped pprof, and queues of them that keep to a size.
#pragma once

#include <stdint.h>

#include "base/list.h"

// One allocation, which free() releases.
struct window_file {
	struct list_link link;
	int64_t time_ns; // since 1970
	int64_t duration_ns;
	uint64_t closed_ns; // monotonic
	size_t size;
	uint8_t bytes[];
};

// All zeros but for `max_bytes` is an empty one. The oldest is first.
struct window_queue {
	struct list files;
	size_t count;
	size_t bytes;
	size_t max_bytes;
};

struct window_file *window_file_copy(const struct window_file *file);

// Takes the file over, and returns how many older ones had to go.
size_t window_queue_push(struct window_queue *queue, struct window_file *file);
// The oldest, or NULL. The caller frees it.
struct window_file *window_queue_pop(struct window_queue *queue);
void window_queue_free(struct window_queue *queue);
