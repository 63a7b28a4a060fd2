// HTTP itself, by libmicrohttpd, on a thread of its own.
#pragma once

#include "agent/request.h"

// Untrusted, and valid only during the call.
struct request_head {
	const char *method;
	const char *path;
	const char *query; // still encoded
	const char *token; // a bearer token or a basic password, or ""
	bool has_body;
};

struct httpd_options {
	int listening_fd; // is taken over, whatever the outcome
	size_t max_reply_bytes;
	// On that thread. It answers the request, or sees to it that somebody will.
	void (*handle)(void *context, const struct request_head *head, struct request *request);
	void *context;
};

struct httpd;

// Fails if the library cannot be had.
int httpd_load(struct error *err);
int httpd_create(const struct httpd_options *options, struct httpd **out, struct error *err);
// Every request must have been answered. Replies may take until the deadline.
void httpd_destroy(struct httpd *httpd, uint64_t deadline_ns);
void httpd_expose(const struct httpd *httpd, struct buffer *out);
