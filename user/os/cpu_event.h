// Perf events that watch one whole CPU.
#pragma once

#include <errno.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/numbers.h"

// Where the kernel trusts no cycle counter, its clock for events moves only at its ticks, and a
// virtual machine's ticks can be late.
#define CPU_EVENT_MAX_STANDSTILL_NS (250 * NS_PER_MS)

// From Linux 6.0, and so not in all headers.
#define CPU_EVENT_FORMAT_LOST (1U << 4)

struct cpu_event {
	int fd;
	uint32_t cpu;
	uint64_t enabled_ns; // at the last visit
	uint64_t visited_ns;
	uint64_t ran_until_ns; // as far as `enabled_ns` shows
	uint64_t lost;	       // records, up to the last visit
	bool counts_lost;      // the kernel says how many
};

static inline int cpu_event_try_open(struct perf_event_attr *attr, uint32_t cpu)
{
	return (int)syscall(SYS_perf_event_open, attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

// Fails with -ENODEV if the CPU is offline.
static inline int cpu_event_open(struct cpu_event *event, struct perf_event_attr attr, uint32_t cpu)
{
	attr.size = sizeof(attr);
	attr.type = PERF_TYPE_SOFTWARE;
	attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | CPU_EVENT_FORMAT_LOST;
	*event = (struct cpu_event){ .fd = cpu_event_try_open(&attr, cpu), .cpu = cpu };
	event->counts_lost = event->fd >= 0;
	if (event->fd < 0 && errno == EINVAL) {
		attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
		event->fd = cpu_event_try_open(&attr, cpu);
	}
	event->visited_ns = event->ran_until_ns = monotonic_ns();
	return event->fd < 0 ? -errno : 0;
}

// Takes in a visit's reading. False if that has stood still for too long.
static inline bool cpu_event_is_running(struct cpu_event *event, uint64_t enabled_ns,
					uint64_t now_ns)
{
	bool has_moved = enabled_ns != event->enabled_ns;

	if (has_moved)
		event->ran_until_ns =
			MIN(now_ns, event->visited_ns + (enabled_ns - event->enabled_ns));
	event->enabled_ns = enabled_ns;
	event->visited_ns = now_ns;
	return has_moved || now_ns - event->ran_until_ns < CPU_EVENT_MAX_STANDSTILL_NS;
}

// Reading an enabled event runs on its CPU, and so waits for any interrupt in progress there.
// Returns false if the CPU has gone offline, which stops its events for good.
static inline bool cpu_event_visit(struct cpu_event *event)
{
	struct {
		uint64_t value;
		uint64_t enabled_ns;
		uint64_t lost;
	} reading = { 0 };
	// Taken first, so that a delay of ours is no standstill.
	uint64_t now_ns = monotonic_ns();

	if (read(event->fd, &reading, sizeof(reading)) <= 0)
		return false;
	event->lost = reading.lost;
	return cpu_event_is_running(event, reading.enabled_ns, now_ns);
}

// A visit passes an event that ran for a while after the last one and then stopped. A second visit
// finds it out.
static inline bool cpu_event_still_runs(struct cpu_event *event)
{
	cpu_event_visit(event);
	return cpu_event_visit(event);
}
