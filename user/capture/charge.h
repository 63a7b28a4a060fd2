// The CPU time that the kernel has charged to a capture's targets, to check the samples against.
#pragma once

#include <stdbool.h>

#include "proc/processes.h"

struct charge {
	uint64_t cpu_ns;
	uint64_t error_ns; // by which the kernel's rounding may have lowered it
};

// Sums those processes, their followed descendants that are running, and all that these have
// reaped. False if one of `pids` is gone, or if there are more than `max_processes`.
bool charge_of_processes(const struct processes *processes, const uint32_t *pids, size_t pid_count,
			 size_t max_processes, struct charge *out);
