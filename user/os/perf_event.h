// An event of perf, and the ring into which the kernel writes its records.
#pragma once

#include <linux/perf_event.h>

#include "base/buffer.h"

// In place of a CPU: the event follows the calling thread.
#define PERF_THIS_THREAD (-1)

// Returns a descriptor or -errno, which is -ENODEV if the CPU is offline.
int perf_event_open_typed(struct perf_event_attr attr, int cpu);
// The same, and it sets the type.
int perf_event_open_software(struct perf_event_attr attr, int cpu);

struct perf_ring {
	int fd; // of the event
	struct perf_event_mmap_page *control;
};

// `bytes` is a power of two, and at least a page.
int perf_ring_map(struct perf_ring *ring, size_t bytes);
// Closes the event too. The ring need not be mapped, and `fd` may be negative.
void perf_ring_close(struct perf_ring *ring);

// Appends the unread records to `copy`, and returns a cursor over them.
struct cursor perf_ring_peek(const struct perf_ring *ring, struct buffer *copy);
// Marks the first `bytes` of those as read, which lets the kernel overwrite them.
void perf_ring_consume(struct perf_ring *ring, size_t bytes);

struct perf_record {
	struct perf_event_header header;
	struct cursor body;
};

// The body of a PERF_RECORD_MMAP2, up to the file's path.
struct perf_mmap2 {
	uint32_t pid, tid;
	uint64_t start, size, file_offset;
	uint32_t device_major, device_minor;
	uint64_t inode, inode_generation;
	uint32_t protection, flags;
};

// False after the last record.
bool perf_record_next(struct cursor *records, struct perf_record *out);
