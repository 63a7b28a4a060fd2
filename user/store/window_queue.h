// Encoded windows in memory, and queues of them with a limit on their size.
#pragma once

#include "base/buffer.h"
#include "base/list.h"
#include "profile/profile.h"

// One allocation, which free() releases.
struct window_file {
	struct list_link link;
	int64_t time_ns; // since 1970
	int64_t duration_ns;
	uint64_t closed_ns; // monotonic
	size_t size;
	uint8_t bytes[];
};

// All zeros but for `max_bytes` is an empty queue. The oldest file is first.
struct window_queue {
	struct list files;
	size_t bytes;
	size_t max_bytes;
};

// Copies `bytes`, which are the encoding of `window`.
struct window_file *window_file_create(const struct profile *window, const struct buffer *bytes);

// Takes the file over, and returns how many older ones were dropped to make room.
size_t window_queue_push(struct window_queue *queue, struct window_file *file);
// The oldest, or NULL. The caller frees it.
struct window_file *window_queue_pop(struct window_queue *queue);
void window_queue_free(struct window_queue *queue);
