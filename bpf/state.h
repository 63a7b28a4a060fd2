// What all parts of the sampling program share: its configuration and each CPU's workspace.
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "bpf/walk_state.h"
#include "include/compiler.h"
#include "include/config.h"
#include "include/rules.h"
#include "include/sample.h"
#include "vmlinux/kernel_types.h"

const volatile struct sampler_config config = { 0 };

#define DEFINE_MAP(name, map_type, key_type, value_type, entries, flags)                           \
	struct {                                                                                   \
		__uint(type, map_type);                                                            \
		__uint(max_entries, entries);                                                      \
		__uint(map_flags, flags);                                                          \
		__type(key, key_type);                                                             \
		__type(value, value_type);                                                         \
	} name SEC(".maps")

// For a map whose size user space chooses.
#define SIZED_AT_LOAD 1

// Enough for `struct saved_registers` on any architecture.
#define SAVED_REGISTERS_WORDS 34

// Too large for the BPF stack.
struct workspace {
	__u64 saved_registers[SAVED_REGISTERS_WORDS];
	struct sample_record record;
	struct interpreted_record interpreted;
	struct walk walk;
	struct chunk chunk;
	__u64 thread_pointer;
	__u64 busy_until_ns; // see within_time_budget()
	bool is_taken;	     // by a program that can be preempted
};

DEFINE_MAP(workspaces, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct workspace, 1, 0);
DEFINE_MAP(counters, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct sample_counters, 1, 0);

static __always_inline void *array_at(void *array, __u32 index)
{
	return bpf_map_lookup_elem(array, &index);
}

static __always_inline void count_lost(struct sample_counters *counted, enum lost_reason reason,
				       __u64 count, __u64 total_ns)
{
	counted->lost[reason] += count;
	counted->lost_ns[reason] += total_ns;
}

static __always_inline long read_user_word(__u64 *word, __u64 address)
{
	return bpf_probe_read_user(word, sizeof(*word), (const void *)address);
}
