// Which series the server throttles.
//
// Pyroscope judges each series of a request by itself. It keeps those that are within its limits,
// and answers 429 if any is not, without saying which. A limit on active series or on a usage group
// can hold for weeks. To send such a request again would count the other series again. So after a
// 429, a series shares a request only once the server has accepted it alone.
#pragma once

#include "agent/retry_pause.h"
#include "base/hashmap.h"

// All zeros is a start. A series is the hash of its labels.
struct throttle {
	struct hashmap pauses; // struct retry_pause by series; all zeros for an accepted one
	uint64_t careful_until_ns;
};

void throttle_free(struct throttle *throttle);

void throttle_note_accepted(struct throttle *throttle, uint64_t series, uint64_t now_ns);
// A request with that series got 429. `was_alone` if the request had nothing else.
void throttle_note_refused(struct throttle *throttle, uint64_t series, bool was_alone,
			   uint64_t now_ns);

bool throttle_may_share_request(const struct throttle *throttle, uint64_t series, uint64_t now_ns);
// When the series may be sent again, or 0.
uint64_t throttle_retry_ns(const struct throttle *throttle, uint64_t series);
