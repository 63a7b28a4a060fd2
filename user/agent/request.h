// An HTTP request on its way to its answer.
#pragma once

#include "agent/query.h"
#include "base/buffer.h"
#include "base/list.h"

enum request_kind {
	REQUEST_PROFILE,
	REQUEST_PAGE,
	REQUEST_METRICS,
};

enum reply_status {
	REPLY_OK,
	REPLY_BAD_REQUEST,
	REPLY_UNAUTHORIZED,
	REPLY_NOT_FOUND,
	REPLY_BAD_METHOD,
	REPLY_UNAVAILABLE,
	REPLY_STATUS_COUNT,
};

struct request {
	enum request_kind kind;
	struct query query; // may be taken
	int fd;		    // only for request_is_abandoned()

	// The server's own.
	enum reply_status status;
	struct buffer body;
	const char *content_type; // of a good reply
	struct list_link link;
	void *connection;
	void (*resume)(void *connection);
};

// Any thread may answer, once. The request is then no longer its own. This takes the body over.
void request_answer(struct request *request, enum reply_status status, struct buffer *body);
// With a line that tells the client why.
void request_refuse(struct request *request, enum reply_status status, const char *why);
// Whether its client has hung up.
bool request_is_abandoned(const struct request *request);
