// Which series the server throttles.
//
// A server may judge each series of a request by itself: it keeps those that are within its limits,
// and throttles the request if any is not, without saying which. Such a limit can hold for weeks,
// and sending the request again would count the other series again. So after a throttled request, a
// series shares a request only once the server has accepted it alone.
#pragma once

#include "base/hashmap.h"
#include "export/retry_pause.h"

// All zeros throttles nothing.
struct throttle {
	struct hashmap pauses;	 // struct retry_pause by series; all zeros for an accepted one
	uint64_t probe_until_ns; // until then, a series that is not in `pauses` is sent alone
};

void throttle_free(struct throttle *throttle);

void throttle_note_accepted(struct throttle *throttle, uint32_t series, uint64_t now_ns);
// A request with that series was throttled. `was_alone` says that it had no other part.
void throttle_note_refused(struct throttle *throttle, uint32_t series, bool was_alone,
			   uint64_t now_ns);

bool throttle_may_share_request(const struct throttle *throttle, uint32_t series, uint64_t now_ns);
// When the series may be sent again, or 0.
uint64_t throttle_retry_ns(const struct throttle *throttle, uint32_t series);
