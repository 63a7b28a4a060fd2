// The server's open connections. When they are too many, or their unsent replies too large, those
// that have dawdled longest are cut off, so that slow clients cannot keep others out.
// It is for the server's thread alone.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/list.h"

#define MAX_CLIENTS 64

struct client {
	struct list_link link;
	int fd;
	char *query;	 // of its current request, or null
	bool is_waiting; // for the agent, which is not its fault
	bool is_cut_off;
	size_t reply_bytes;
	uint64_t progress_ns;
};

// All zeros but for `max_reply_bytes` is an empty one.
struct clients {
	struct list list; // by `progress_ns`
	size_t count;
	size_t reply_bytes;
	size_t max_reply_bytes;
	_Atomic uint64_t cut_off;
};

struct client *clients_add(struct clients *clients, int fd);
void clients_remove(struct clients *clients, struct client *client);
// Tries to make room for a reply of that size. One reply always has room.
bool clients_make_room(struct clients *clients, size_t bytes);
// It begins to get a reply of that size, or with 0 has got it.
void clients_note_reply(struct clients *clients, struct client *client, size_t bytes);
