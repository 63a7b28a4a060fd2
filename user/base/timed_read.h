// A read that somebody else can stall: of a file on their filesystem, or of their memory.
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct read_request {
	const char *path; // it is opened for this read alone
	uint64_t offset;
	size_t size;
};

// Returns how many bytes it read, -ETIMEDOUT after half a second, or another -errno.
ssize_t timed_read(const struct read_request *request, void *to);
