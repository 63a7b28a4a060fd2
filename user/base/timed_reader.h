// Reads that somebody else can stall: a file on their filesystem, or their memory. A thread makes
// them, and is left behind if one takes too long.
#pragma once

#include <stdint.h>
#include <sys/types.h>

// All zeros is a start. One thread uses it.
struct timed_reader {
	struct reader_thread *thread;
};

void timed_reader_free(struct timed_reader *reader);

struct timed_read {
	const char *path; // it is opened for this read alone
	uint64_t offset;
	size_t size;
	uint64_t timeout_ns;
};

// Returns how many bytes it read, -ETIMEDOUT, or another -errno.
ssize_t timed_reader_read(struct timed_reader *reader, const struct timed_read *read, void *to);
