// The stretch of time that --since and --until name.
#pragma once

#include "base/error.h"
#include "store/time_range.h"

struct time_option {
	const char *name;
	const char *value; // null if it was not given
};

// In milliseconds since 1970.
struct time_origins {
	int64_t now_ms;
	int64_t start_ms; // of the profile; with 0, only what does not depend on that is checked
};

// A time with no date is the last such one, or for `until` the first after `since`. Fails with
// -EINVAL.
int time_range_parse(struct time_option since, struct time_option until, struct time_origins from,
		     struct time_range *out, struct error *err);
