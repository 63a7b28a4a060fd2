// A window as the profiles that push it, each of one series and within Pyroscope's default limits.
#pragma once

#include "agent/label_pairs.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/numbers.h"

// The server's own limit is 4 MiB, but its rate limiter never lets more than 2 MiB pass at once.
#define PUSH_MAX_BYTES MIB // of a request's pprof, before compression
#define PUSH_MAX_SAMPLES 16000
// The server would cut a deeper stack at its leaf.
#define PUSH_MAX_DEPTH 1000
// The server takes 30, and a series has up to seven of its own.
#define PUSH_MAX_FIXED_LABELS 20

struct push_part {
	// A request's body. Several, one after the other, are also one.
	struct buffer message;
	size_t pprof_bytes; // before compression
	uint64_t series;    // a hash of its labels
	uint32_t number;    // among the parts of that series
	VEC(uint32_t) samples;

	// These are the sender's.
	bool is_done;	   // the server has accepted or rejected it
	bool is_throttled; // it waits for the window's next turn
};

// The parts of one series follow each other.
struct push_parts {
	struct push_part *items; // laid out as a VEC
	size_t count;
	size_t capacity;
};

// A window with no samples gives none.
int push_parts_make(struct push_parts *parts, const void *pprof, size_t size,
		    const struct label_pairs *fixed, struct error *err);
void push_parts_free(struct push_parts *parts);

// Appends a window with the samples of the parts that are not done, of which there must be one.
// `pprof` is the window that the parts were made from.
int push_parts_write_rest(const struct push_parts *parts, const struct buffer *pprof,
			  struct buffer *out, struct error *err);
