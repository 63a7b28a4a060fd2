// A range of wall-clock time, by which windows are chosen.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Half-open, in milliseconds since 1970.
struct time_range {
	int64_t since_ms;
	int64_t until_ms;
};

// Whether a window overlaps the range. One with no duration counts as a millisecond long.
static inline bool time_range_meets(struct time_range range, int64_t start_ms, int64_t duration_ms)
{
	return start_ms < range.until_ms && start_ms + (duration_ms ?: 1) > range.since_ms;
}

struct time_text {
	char text[48];
};

// In local time.
struct time_text time_text_of(int64_t time_ms);
