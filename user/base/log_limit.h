// Rate-limited warnings, for trouble that may come back at every window and must not fill the log.
#pragma once

#include "base/clock.h"
#include "base/log.h"

#define LOG_LIMIT_INTERVAL_NS (600 * NS_PER_SEC)

// One for each kind of trouble. All zeros allows the next warning.
struct log_limit {
	uint64_t quiet_until_ns;
	bool awaits_recovery; // a warning was logged, and no recovery since
};

// Whether to log the warning this time.
static inline bool log_limit_allows(struct log_limit *limit)
{
	if (monotonic_ns() < limit->quiet_until_ns)
		return false;
	limit->quiet_until_ns = monotonic_ns() + LOG_LIMIT_INTERVAL_NS;
	limit->awaits_recovery = true;
	return true;
}

// Logs a warning if the limit allows one, and otherwise a line for -v.
static inline void log_failure(struct log_limit *limit, const struct error *err)
{
	if (log_limit_allows(limit))
		log_warning("%s. %s", err->message, err->remedy);
	else
		log_debug("%s", err->message);
}

// Logs `text` once after each warning.
static inline void log_recovery(struct log_limit *limit, const char *text)
{
	if (limit->awaits_recovery)
		log_note("%s", text);
	limit->awaits_recovery = false;
}
