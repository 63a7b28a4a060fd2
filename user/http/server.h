// The HTTP server. All that a client can make slow happens on the server's own thread, which
// answers /healthz itself, and queues the other requests if they are whole and authorized GETs or
// HEADs.
#pragma once

#include <pthread.h>

#include "http/connections.h"
#include "http/listener.h"
#include "http/request.h"

struct server_options {
	union listen_address address;
	const char *token_path; // may be null
};

struct http_server {
	union listen_address address;
	int event_fd;			   // readable while a request is queued
	_Atomic uint64_t healthy_until_ns; // the owner keeps moving it on, or /healthz fails

	// The rest is for this folder.
	char *token; // null if none is needed
	void *daemon;
	struct connections connections;
	_Atomic size_t open_requests;
	_Atomic uint64_t replies[REPLY_STATUS_COUNT];
	pthread_mutex_t lock; // for the next two
	struct list queue;
	bool is_closing;
};

int server_create(const struct server_options *options, size_t max_reply_bytes,
		  struct http_server **out, struct error *err);
// Each request that was taken must have been answered. Replies may take until the deadline.
void server_destroy(struct http_server *server, uint64_t deadline_ns);

// The oldest request in the queue, or NULL.
struct http_request *server_take_request(struct http_server *server);
void server_write_metrics(const struct http_server *server, struct buffer *out);

// Answers or queues a request, on the server's thread. `token` is the one that the client offers.
void server_dispatch(struct http_server *server, struct http_request *request, const char *token);
