// What to push next, and what each answer means for the window. A window leaves the spool only when
// the server has accepted each of its parts or called it invalid. One that cannot be finished now
// is deferred, so that it holds up no other. It is for one thread, but any may read the counts.
#pragma once

#include "agent/heavy_work.h"
#include "agent/poster.h"
#include "agent/push_parts.h"
#include "agent/spool.h"
#include "agent/throttle.h"

enum answer {
	ANSWER_OK,
	ANSWER_REJECTED,
	ANSWER_THROTTLED,
	ANSWER_SERVER_ERROR,
	ANSWER_NONE,
	ANSWER_COUNT,
};

enum fate {
	FATE_SENT,
	FATE_EMPTY,
	FATE_REJECTED,
	FATE_DAMAGED,
	FATE_SPOOL_FULL,
	FATE_NO_ROOM,
	FATE_COUNT,
};

// What it points to must outlive the sender.
struct sender_options {
	const char *url; // this and the next are for messages
	const char *spool_path;
	struct spool *spool;
	const struct label_pairs *labels;
	struct heavy_work *heavy_work;
	// False if the request was given up because the agent stops.
	bool (*post)(void *context, const struct buffer *body, struct post_outcome *out);
	uint64_t (*now_ns)(void *context);
	void *context;
};

// The one that is being sent, if it has parts.
struct taken_window {
	struct buffer bytes;
	struct push_parts parts;
	struct deferral deferral;
	bool was_deferred;
	bool is_too_large; // for requests of several parts
	size_t done_count;
	unsigned failures; // in a row
};

// All zeros but for `options` is a start.
struct sender {
	struct sender_options options;
	struct taken_window window;
	struct throttle throttle;
	struct retry_pause pause;  // of all requests
	uint64_t not_before_ns;	   // as the server asked
	uint64_t next_deferred_ns; // no deferred window is taken before then

	struct complaint failing, throttled, rejected, damaged;
	_Atomic uint64_t answers[ANSWER_COUNT];
	_Atomic uint64_t fates[FATE_COUNT];
	_Atomic uint64_t sent_bytes;
	_Atomic uint64_t last_success_ns; // since 1970
};

// Makes at most one request. Returns when there is more to do, unless a window comes before then:
// 0 for at once, or NO_DEADLINE.
uint64_t sender_step(struct sender *sender);
// Only a pause that the server asked for still holds.
void sender_end_pause(struct sender *sender);
// Leaves in the spool what is unsent, and frees all but the counts.
void sender_finish(struct sender *sender);
