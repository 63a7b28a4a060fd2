// The agent's HTTP paths. All that a client can make slow happens on the server's own thread, which
// hands on only whole, valid and authorized requests.
#pragma once

#include "agent/listener.h"
#include "agent/request.h"

struct server_options {
	union listen_address address;
	const char *token_path; // may be null
};

struct server;

int server_create(const struct server_options *options, size_t max_reply_bytes, struct server **out,
		  struct error *err);
// Each request that was taken must have been answered. Replies may take until the deadline.
void server_destroy(struct server *server, uint64_t deadline_ns);
const union listen_address *server_address(const struct server *server);

// Readable when there is a request to take.
int server_fd(const struct server *server);
// The oldest, or NULL.
struct request *server_take_request(struct server *server);
// /healthz fails from then on, unless this is called again.
void server_vouch_until(struct server *server, uint64_t time_ns);
void server_expose(const struct server *server, struct buffer *out);
