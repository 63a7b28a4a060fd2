// The BPF ring buffer, read a few samples at a time.
#pragma once

#include "base/error.h"
#include "sampler/raw_sample.h"

struct sample_ring;

int sample_ring_create(int map_fd, struct sample_ring **out, struct error *err);
void sample_ring_destroy(struct sample_ring *ring);

// Readable when a sample waits.
int sample_ring_fd(const struct sample_ring *ring);
// Stops after `limit` samples or a few milliseconds, so that a busy ring cannot starve the caller.
// Returns how many it read.
size_t sample_ring_read(struct sample_ring *ring, size_t limit, struct sample_sink sink,
			__u64 period_ns);
