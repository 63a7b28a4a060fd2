// The pause before a request is sent again. It doubles with each failure in a row, and is random
// within its upper half, so that a fleet that lost its server does not come back at one moment.
#pragma once

#include "base/clock.h"
#include "base/hash.h"
#include "base/numbers.h"

#define FIRST_RETRY_PAUSE_NS (100 * NS_PER_MS)
// For one window or series, while the others go on.
#define LONGEST_DEFERRAL_NS (300 * NS_PER_SEC)

// All zeros is one with no failure.
struct retry_pause {
	uint64_t length_ns;
	uint64_t until_ns;
};

static inline void retry_pause_extend(struct retry_pause *pause, uint64_t now_ns,
				      uint64_t longest_ns)
{
	pause->length_ns = CLAMP(2 * pause->length_ns, FIRST_RETRY_PAUSE_NS, longest_ns);
	uint64_t half_ns = pause->length_ns / 2;

	pause->until_ns = now_ns + half_ns + hash_u64(now_ns) % half_ns;
}
