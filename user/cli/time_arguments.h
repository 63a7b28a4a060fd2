// The stretch of time that --since and --until name.
#pragma once

#include "base/error.h"
#include "store/time_range.h"

// Either text may be null. Each is `now`; a time ago, as `15m` or `2d`; `@SECONDS` since 1970; or
// `[YYYY-MM-DD] [HH:MM[:SS]]`, in local time unless `Z`, `UTC` or an offset follows. With no date
// it is the last such time, but for an `until` the first after `since`.
int time_range_parse(const char *since, const char *until, int64_t now_ms, struct time_range *out,
		     struct error *err);
