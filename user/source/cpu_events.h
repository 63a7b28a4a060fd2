// One of perf's events on each target CPU, which runs a BPF program.
#pragma once

#include "os/per_cpu.h"
#include "os/perf_event.h"

// All zeros is one that has not started. It must not move.
struct cpu_events {
	struct perf_event_attr attr;
	int program_fd;
	struct per_cpu cpus;
};

// `cpus` must outlive it.
int cpu_events_start(struct cpu_events *events, struct perf_event_attr attr, int program_fd,
		     const struct cpu_set *cpus, struct error *err);
void cpu_events_stop(struct cpu_events *events);
// Starts the event on CPUs that have come online.
void cpu_events_follow(struct cpu_events *events);
