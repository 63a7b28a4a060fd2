// POST requests to one URL, by libcurl. It is for one thread, which waits for each.
#pragma once

#include <stdint.h>

#include "agent/secret_file.h"
#include "base/buffer.h"

// What it points to must outlive the poster.
struct poster_options {
	const char *url;
	const char *ca_path; // null for the system's certificates
	// Called about once a second during a request. False gives it up.
	bool (*should_go_on)(void *context);
	void *context;
};

struct post_outcome {
	long status; // 0 if no answer came
	bool has_timed_out;
	bool is_invalid_argument; // the answer has that error code of the Connect protocol
	uint64_t retry_after_ns;
	char text[300]; // the answer's start or what went wrong, with no credentials
};

struct poster;

// Call it before there are other threads that use the network.
int poster_create(const struct poster_options *options, struct poster **out, struct error *err);
void poster_destroy(struct poster *poster);

// The body is a protobuf message.
struct post_outcome poster_post(struct poster *poster, const struct header_lines *headers,
				const struct buffer *body, uint64_t timeout_ns);
