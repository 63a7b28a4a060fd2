// A request to the server, from its arrival until its reply has been sent.
#pragma once

#include "base/buffer.h"
#include "base/list.h"

#define PLAIN_TEXT "text/plain; charset=utf-8"
#define STOPPING "the agent is stopping"

enum reply_status {
	REPLY_OK,
	REPLY_BAD_REQUEST,
	REPLY_UNAUTHORIZED,
	REPLY_NOT_FOUND,
	REPLY_BAD_METHOD,
	REPLY_UNAVAILABLE,
	REPLY_STATUS_COUNT,
};

// One KEY=VALUE of the query, decoded.
struct http_argument {
	const char *key;
	const char *value;
};

struct http_request {
	// These come from the client, and are untrusted.
	const char *method;
	const char *path;
	VEC(struct http_argument) arguments;
	const char
		*bad_escape; // the query's first "%" that is malformed or means a zero byte, or ""
	bool has_body;

	// Set it before answering if the reply may be refused while many are being sent.
	bool is_page;

	// The rest is the server's.
	int fd;
	enum reply_status status;
	struct buffer body;
	const char *content_type;
	struct list_link link;
	void *connection;
};

// Any thread may answer or refuse a request, once, and must not touch it afterwards.
// This takes the body over.
void request_answer(struct http_request *request, const char *content_type, struct buffer *body);
// The reply is one line that tells the client why.
void request_refuse(struct http_request *request, enum reply_status status, const char *why);
// The same, with an error's message and its remedy.
void request_fail(struct http_request *request, enum reply_status status, const struct error *err);
// Whether the client has hung up.
bool request_is_abandoned(const struct http_request *request);
