// Decides what to send next, and acts on each verdict. A window leaves the spool only when the
// server has accepted each of its parts or called it invalid. A window that cannot be finished now
// is deferred, so that it holds up no other. A sender is for one thread, but any may read its
// counts.
#pragma once

#include "export/exporter.h"
#include "export/parts.h"
#include "export/spool.h"
#include "export/throttle.h"

// HTTP statuses, as the metrics group them.
enum answer {
	ANSWER_OK,
	ANSWER_REJECTED,
	ANSWER_THROTTLED,
	ANSWER_SERVER_ERROR,
	ANSWER_NONE,
	ANSWER_COUNT,
};

// The owner sets up the first four members, and leaves the rest zero.
struct sender {
	const struct exporter_options *options;
	struct label_pairs labels;
	struct http_client *client;
	struct spool spool;

	// Of the spool's taken window.
	struct parts parts; // empty if none is taken
	size_t done_count;
	bool is_too_large; // for requests of several parts
	unsigned failures; // in a row

	struct throttle throttle;
	struct retry_pause pause;  // of all requests
	uint64_t not_before_ns;	   // as the server asked
	uint64_t next_deferred_ns; // no deferred window is taken before then

	struct log_limit failing, throttled, rejected, warned, damaged;
	_Atomic uint64_t answers[ANSWER_COUNT];
	_Atomic uint64_t sent_bytes;
	_Atomic uint64_t last_success_ns; // since 1970
};

// Makes at most one request. Returns the time of the next step, unless a window arrives before
// then: 0 for at once, or NO_DEADLINE.
uint64_t sender_step(struct sender *sender);
// Leaves what is unsent in the spool, and frees what the steps have allocated.
void sender_finish(struct sender *sender);
