// Sets of CPUs, written as the kernel writes them: "0,2-3".
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

#define MAX_CPUS 8192

// All zeros is the empty set.
struct cpu_set {
	uint64_t words[MAX_CPUS / 64];
};

// Adds to `set`.
int cpu_set_parse(struct cpu_set *set, const char *text, struct error *err);
int cpu_set_read_online(struct cpu_set *set, struct error *err);
// Those that could ever be online.
int cpu_set_read_possible(struct cpu_set *set, struct error *err);

void cpu_set_intersect(struct cpu_set *set, const struct cpu_set *other);
uint32_t cpu_set_count(const struct cpu_set *set);
// The first member from `cpu` on, or MAX_CPUS.
uint32_t cpu_set_next(const struct cpu_set *set, uint32_t cpu);

static inline bool cpu_set_has(const struct cpu_set *set, uint32_t cpu)
{
	return cpu < MAX_CPUS && (set->words[cpu / 64] >> (cpu % 64) & 1);
}

static inline void cpu_set_remove(struct cpu_set *set, uint32_t cpu)
{
	set->words[cpu / 64] &= ~(UINT64_C(1) << (cpu % 64));
}

#define CPU_SET_FOREACH(cpu, set)                                                                  \
	for (uint32_t cpu = cpu_set_next(set, 0); cpu < MAX_CPUS; cpu = cpu_set_next(set, cpu + 1))
