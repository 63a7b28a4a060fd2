// What one protocol has to say about sending windows to a server. The thread, the spool, retries
// and backoff are shared by all.
#pragma once

#include "http/client.h"
#include "profile/label_pairs.h"
#include "profile/profile.h"

// What a response means for the parts of its request.
enum verdict {
	VERDICT_ACCEPTED,
	VERDICT_WARNED,		 // accepted, with a summary that is worth logging
	VERDICT_PARTLY_ACCEPTED, // the server has dropped some of them, and none is sent again
	VERDICT_INVALID,	 // they are dropped
	VERDICT_TOO_LARGE, // they are sent one by one, and one that is too large alone is dropped
	VERDICT_THROTTLED, // their series pause, as throttle.h describes
	VERDICT_RETRY,	   // the fault is not theirs, so they are sent again after a pause
};

struct exporter_ops {
	const char *server_name; // for messages
	const char *url_path;	 // is appended to the URL that the user gives
	// Parts are joined end to end into one request while their `plain_size` adds up to no more
	// than this. With 0, each part is a request of its own.
	size_t max_request_bytes;

	// Encodes a window that has samples, by calling parts_append() for each part. `labels` are
	// those of --label, the exporter's own, and `host`. It runs once for each window, before
	// the window is spooled.
	int (*encode)(const struct profile *window, const struct label_pairs *labels,
		      struct buffer *parts, struct error *err);
	// These two run on the exporter's own thread.
	struct http_response (*send)(struct http_client *client, const struct buffer *body);
	enum verdict (*classify)(const struct http_response *response);
};
