// One object for each online CPU, such as a perf event. A CPU's perf events stop for good when it
// goes offline, so its object is opened anew even if the CPU is back by the next update.
#pragma once

#include "base/vec.h"
#include "os/cpu_set.h"

struct per_cpu_ops {
	size_t object_bytes;
	// The object is zeroed. -ENODEV means that the CPU has just gone offline, and is no error.
	int (*open)(void *context, void *object, uint32_t cpu, struct error *err);
	// Also called after an open that failed.
	void (*close)(void *context, void *object);
};

struct per_cpu_entry {
	void *object;
	uint32_t cpu;
	uint64_t online_id; // differs each time that the CPU comes online; 0 if sysfs hides it
	uint64_t opened_ns;
};

// The owner sets the first three fields.
struct per_cpu {
	const struct per_cpu_ops *ops;
	void *context;
	const struct cpu_set *wanted; // NULL for all CPUs
	VEC(struct per_cpu_entry) entries;
};

// Closes the objects of CPUs that have been offline, and opens those that are missing, up to the
// first that fails. Interrupts no other CPU unless something has changed.
int per_cpu_update(struct per_cpu *set, struct error *err);
void per_cpu_close(struct per_cpu *set);
