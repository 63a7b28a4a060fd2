// The stretch of time that --since and --until name.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

// Half-open, in milliseconds since 1970.
struct time_range {
	int64_t since_ms;
	int64_t until_ms;
};

// Either text may be null. Each is `now`; a time ago, as `15m` or `2d`; `@SECONDS` since 1970; or
// `[YYYY-MM-DD] [HH:MM[:SS]]`, in local time unless `Z`, `UTC` or an offset follows. With no date
// it is the last such time, but for an `until` the first after `since`.
int time_range_parse(const char *since, const char *until, int64_t now_ms, struct time_range *out,
		     struct error *err);

// What has no duration counts as a moment.
static inline bool time_range_meets(struct time_range range, int64_t start_ms, int64_t duration_ms)
{
	return start_ms < range.until_ms && start_ms + (duration_ms ?: 1) > range.since_ms;
}

struct time_text {
	char text[48];
};

// In local time.
struct time_text time_text_of(int64_t time_ms);
