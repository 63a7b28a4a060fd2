// Time in nanoseconds.
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SEC UINT64_C(1000000000)
#define NO_DEADLINE UINT64_MAX

static inline uint64_t timespec_ns(struct timespec time)
{
	return (uint64_t)time.tv_sec * NS_PER_SEC + (uint64_t)time.tv_nsec;
}

static inline uint64_t clock_ns(clockid_t clock)
{
	struct timespec now = { 0 };

	clock_gettime(clock, &now);
	return timespec_ns(now);
}

// What sonde's time namespace adds to CLOCK_MONOTONIC, modulo 2^64. os/time_namespace.c sets it.
extern uint64_t monotonic_offset_ns;

// The clock of samples, side-band records and deadlines: the kernel's own, in any time namespace.
static inline uint64_t monotonic_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC) - monotonic_offset_ns;
}

// A deadline by monotonic_ns(), for a call that waits until a time on CLOCK_MONOTONIC. It is not
// for durations.
static inline struct timespec ns_timespec(uint64_t deadline_ns)
{
	uint64_t now_ns = monotonic_ns();
	uint64_t left_ns = deadline_ns > now_ns ? deadline_ns - now_ns : 0;
	uint64_t ns;

	if (__builtin_add_overflow(now_ns + monotonic_offset_ns, left_ns, &ns))
		ns = NO_DEADLINE;
	return (struct timespec){ (time_t)(ns / NS_PER_SEC), (long)(ns % NS_PER_SEC) };
}

// A timeout for poll() that ends at or just after the deadline.
static inline int poll_timeout_ms(uint64_t deadline_ns)
{
	uint64_t now_ns = monotonic_ns();

	if (deadline_ns <= now_ns)
		return 0;
	uint64_t ms = (deadline_ns - now_ns) / NS_PER_MS + 1;

	return ms > INT32_MAX ? INT32_MAX : (int)ms;
}
