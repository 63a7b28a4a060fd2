// When to try again what has failed, with a longer pause after each failure.
#pragma once

#include <stdbool.h>

#include "base/clock.h"
#include "base/numbers.h"

#define FIRST_PAUSE_NS (60 * NS_PER_SEC)
#define LONGEST_PAUSE_NS (3600 * NS_PER_SEC)

// All zeros is one that has not failed.
struct backoff {
	uint64_t pause_ns;
	uint64_t retry_ns; // 0 unless a pause is on
};

// Does nothing during a pause.
static inline void backoff_fail(struct backoff *backoff, uint64_t now_ns)
{
	if (backoff->retry_ns)
		return;
	backoff->pause_ns = CLAMP(4 * backoff->pause_ns, FIRST_PAUSE_NS, LONGEST_PAUSE_NS);
	backoff->retry_ns = now_ns + backoff->pause_ns;
}

// True once for each pause, when it is over.
static inline bool backoff_is_due(struct backoff *backoff, uint64_t now_ns)
{
	if (!backoff->retry_ns || now_ns < backoff->retry_ns)
		return false;
	backoff->retry_ns = 0;
	return true;
}
