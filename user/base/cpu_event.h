// Perf events that watch one whole CPU.
#pragma once

#include <errno.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

struct cpu_event {
	int fd;
	uint32_t cpu;
	uint64_t enabled_ns; // at the last visit
};

// Fails with -ENODEV if the CPU is offline.
static inline int cpu_event_open(struct cpu_event *event, struct perf_event_attr attr, uint32_t cpu)
{
	attr.size = sizeof(attr);
	attr.type = PERF_TYPE_SOFTWARE;
	attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
	*event = (struct cpu_event){
		.fd = (int)syscall(SYS_perf_event_open, &attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC),
		.cpu = cpu,
	};
	return event->fd < 0 ? -errno : 0;
}

// Reading an enabled event runs on its CPU, and so waits for any interrupt in progress there.
// Returns false if the CPU has gone offline, which stops its events for good.
static inline bool cpu_event_visit(struct cpu_event *event)
{
	struct {
		uint64_t value;
		uint64_t enabled_ns;
	} reading;
	uint64_t before_ns = event->enabled_ns;

	if (read(event->fd, &reading, sizeof(reading)) != sizeof(reading))
		return false;
	event->enabled_ns = reading.enabled_ns;
	return reading.enabled_ns != before_ns;
}
