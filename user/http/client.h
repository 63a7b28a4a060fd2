// POST requests to one URL, by libcurl. A client is for one thread, which waits for each answer.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "http/secret_file.h"

// What it points to must outlive the client.
struct http_client_options {
	const char *option;	  // for messages: "push" stands for --push, --push-ca and so on
	const char *url;	  // from http_url_parse()
	const char *headers_path; // may be null
	const char *ca_path;	  // null for the system's certificates
	// For a server that asks for a certificate. Both may be null.
	const char *certificate_path;
	const char *key_path;
	uint64_t timeout_ns;
	bool is_uncompressed; // for http_post_gzip()
	// In place of a file. May be null.
	const struct header_lines *headers;
	const char *headers_source; // for messages
};

struct http_response {
	long status; // 0 if no answer came
	bool has_timed_out;
	bool was_cancelled;
	uint64_t retry_after_ns;
	size_t sent_bytes; // of the request's body
	// The start of the body, until the next request. It may repeat credentials, so never log
	// it.
	struct cursor body;
	bool is_body_cut;
	char summary[300]; // the body's first line or what went wrong, with no credentials
};

struct http_client;

// Checks the URL of an option, and appends `path` unless the URL ends in it. With a null `path`
// the URL stays as it is. A URL that could hold a credential is refused and not quoted. The caller
// frees `*out`.
int http_url_parse(const char *option, const char *text, const char *path, char **out,
		   struct error *err);

enum url_kind {
	URL_INVALID,
	URL_EXPOSED, // plain HTTP to another host, which others could read
	URL_PRIVATE,
	URL_UNCHECKED, // there is no libcurl, which http_client_create() reports
};

enum url_kind http_url_kind(const char *url);

// Call it before there are other threads that use the network. `should_cancel` is called about
// once a second during a request.
int http_client_create(const struct http_client_options *options, bool (*should_cancel)(void *),
		       void *context, struct http_client **out, struct error *err);
void http_client_destroy(struct http_client *client);

struct http_response http_post(struct http_client *client, const char *content_type,
			       const struct buffer *body);
// For a body that is gzipped. It is inflated first if the options ask for that.
struct http_response http_post_gzip(struct http_client *client, const char *content_type,
				    const struct buffer *body);
// Makes the summary of a text that the caller has decoded from the body.
void http_summarize(const struct http_client *client, const char *text,
		    struct http_response *response);
