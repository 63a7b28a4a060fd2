// A read that a process can stall: of a file on its filesystem, of its memory or of its state.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct read_request {
	uint32_t tid; // of that process
	const char *path;
	uint64_t offset;
	size_t size;
	// Keeps the file open between reads, unless this is null. It starts as -1, and is that
	// again after a read that has timed out.
	int *kept_fd;
	bool goes_on; // after a short read, for a file in /proc that gives a page at a time
};

// Returns how many bytes it read, -ETIMEDOUT after half a second, or another -errno.
ssize_t timed_read(const struct read_request *request, void *to);
