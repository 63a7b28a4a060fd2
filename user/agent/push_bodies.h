// A window as the requests that push it, each within Pyroscope's default limits.
#pragma once

#include "agent/label_pairs.h"
#include "base/buffer.h"
#include "base/numbers.h"

// The server's own limit is 4 MiB, but its rate limiter never lets more than 2 MiB pass at once.
#define PUSH_MAX_BYTES MIB // of pprof before compression
#define PUSH_MAX_SAMPLES 16000
// The server would cut a deeper stack at its leaf.
#define PUSH_MAX_DEPTH 1000
// The server takes 30, and a series has up to seven of its own.
#define PUSH_MAX_FIXED_LABELS 20

struct push_bodies {
	struct buffer *items; // laid out as a VEC
	size_t count;
	size_t capacity;
};

// A window with no samples gives none.
int push_bodies_make(struct push_bodies *bodies, const void *pprof, size_t size,
		     const struct label_pairs *fixed, struct error *err);
void push_bodies_free(struct push_bodies *bodies);
