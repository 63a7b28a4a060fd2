// The server's open connections. When they are too many, or their unsent replies too large, those
// that have made no progress for longest are cut off, so that slow clients cannot keep others out.
// It is for the server's thread alone.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/list.h"

#define MAX_CONNECTIONS 64

struct connection {
	struct list_link link;
	int fd;
	char bad_escape[4]; // for its current request: see `struct http_request`
	bool is_waiting;    // for the agent to answer, so it does not count as idle
	bool is_cut_off;
	size_t reply_bytes;
	uint64_t progress_ns;
};

// All zeros but for `max_reply_bytes` is an empty set.
struct connections {
	struct list list; // by `progress_ns`
	size_t count;
	size_t reply_bytes;
	size_t max_reply_bytes;
	_Atomic uint64_t cut_off;
};

struct connection *connections_add(struct connections *connections, int fd);
void connections_remove(struct connections *connections, struct connection *connection);
// Tries to make room for a reply of that size. There is always room for a single reply.
bool connections_make_room(struct connections *connections, size_t bytes);
// Notes that a reply of that size starts to be sent. A size of 0 notes that it has been sent.
void connections_note_reply(struct connections *connections, struct connection *connection,
			    size_t bytes);
