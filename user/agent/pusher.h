// Windows on their way to Pyroscope. Each goes into the spool first, and leaves it once the server
// has accepted it or called it invalid.
#pragma once

#include "agent/heavy_work.h"
#include "agent/label_pairs.h"
#include "agent/shelf.h"

// What it points to must outlive the pusher.
struct pusher_options {
	const char *url;	  // from push_url_parse()
	const char *headers_path; // may be null, as may the next
	const char *ca_path;
	uint64_t timeout_ns;
	struct shelf_place spool;
};

struct pusher;

// Every series gets those labels, and `host` unless it is among them.
int pusher_create(const struct pusher_options *options, const struct label_pairs *labels,
		  size_t max_waiting_bytes, struct heavy_work *heavy_work, struct pusher **out,
		  struct error *err);
// Spools what is waiting, sends for a moment more, and frees the pusher. False, with nothing
// freed, if it had not ended by the deadline.
bool pusher_finish(struct pusher *pusher, uint64_t deadline_ns);

// Any thread may call these, and neither waits.
void pusher_add(struct pusher *pusher, const struct window_file *file);
void pusher_expose(const struct pusher *pusher, struct buffer *out);
