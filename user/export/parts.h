// A window as it waits in the spool: encoded for its server, in parts that can be sent separately.
//
// The file holds a magic string, the parts, and a CRC-32 of all that. A part is its series, its
// plain size and its size, each in 32 bits, and then its bytes. Release 0.1.0 spooled gzipped pprof
// instead. Every later release must read both.
#pragma once

#include <pthread.h>

#include "export/exporter_ops.h"

// Encoding or decoding a profile takes several times its memory for a moment. Threads hold this
// lock meanwhile, so that those peaks do not add up. No holder waits for a disk or a network.
extern pthread_mutex_t encode_lock;

struct part {
	uint32_t series;     // the same in each window for parts that the server throttles together
	uint32_t plain_size; // before compression
	uint32_t size;
	const uint8_t *bytes; // in the window that it was read from

	// These are the sender's.
	bool is_done;	   // the server has accepted or rejected it
	bool is_throttled; // it waits until the window is taken again
};

struct parts {
	struct part *items; // laid out as a VEC
	size_t count;
	size_t capacity;
};

// Fills the empty buffer `out`. A window with no samples has no parts.
int parts_encode(const struct exporter_ops *ops, const struct profile *window,
		 const struct label_pairs *labels, struct buffer *out, struct error *err);
// For an exporter's encode(). Returns room for the part's `size` bytes.
uint8_t *parts_append(struct buffer *out, uint32_t series, size_t plain_size, size_t size);

// Finds the parts of a spooled window. A window that is pprof is first replaced by its encoding.
int parts_read(const struct exporter_ops *ops, const struct label_pairs *labels,
	       struct buffer *window, struct parts *out, struct error *err);
// Fills the empty buffer `out` with a window of the parts that are not done.
void parts_write_unsent(const struct parts *parts, struct buffer *out);
