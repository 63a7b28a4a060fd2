// A trouble that may come back at every window, and must not fill the log.
#pragma once

#include "base/clock.h"
#include "base/log.h"

#define COMPLAINT_INTERVAL_NS (600 * NS_PER_SEC)

// All zeros is a start.
struct complaint {
	uint64_t quiet_until_ns;
	bool is_open; // it was logged, and its end was not
};

// Whether to log it this time.
static inline bool complaint_is_due(struct complaint *complaint)
{
	if (monotonic_ns() < complaint->quiet_until_ns)
		return false;
	complaint->quiet_until_ns = monotonic_ns() + COMPLAINT_INTERVAL_NS;
	complaint->is_open = true;
	return true;
}

static inline void complain(struct complaint *complaint, const struct error *err)
{
	if (complaint_is_due(complaint))
		log_warning("%s. %s", err->message, err->remedy);
	else
		log_debug("%s", err->message);
}

static inline void complaint_end(struct complaint *complaint, const char *news)
{
	if (complaint->is_open)
		log_note("%s", news);
	complaint->is_open = false;
}
