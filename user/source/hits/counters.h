// The counters of perf that sonde knows by name.
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "os/perf_event.h"

struct counter {
	const char *name;
	const char *meaning; // null for a software counter, which events.c describes
	uint32_t type;
	uint64_t config;
};

// Up to one without a name.
extern const struct counter counters[];

// It may also be a raw one, such as r01c2. Leaves the period to the caller.
bool counter_find(const char *name, struct perf_event_attr *attr);
bool counter_is_hardware(const char *name);
// Whether this host can sample it. The error names the remedy.
int counter_check(const char *name, struct error *err);
