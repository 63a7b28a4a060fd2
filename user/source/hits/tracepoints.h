// The kernel's tracepoints, by their names CATEGORY:NAME.
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/nearest.h"

// Those that sonde accepts, in the kernel's order.
int tracepoints_list(void (*take)(void *context, const char *name), void *context,
		     struct error *err);
// Offers none if they cannot be listed.
void tracepoints_offer(struct nearest *nearest);
// The id by which perf knows it. The error for a wrong name has the nearest right ones.
int tracepoint_find(const char *name, uint64_t *id, struct error *err);
