// What all parts of a source's BPF object share: its configuration and each CPU's workspace.
//
// Each source is an object of its own. Objects share the maps that have the same name, except for
// per-CPU arrays: one source's program can interrupt another's.
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "bpf/walk_state.h"
#include "include/compiler.h"
#include "include/config.h"
#include "include/labels.h"
#include "include/rules.h"
#include "include/runtimes.h"
#include "vmlinux/kernel_types.h"

// The helpers that read memory and stacks are offered only under this licence.
char LICENSE[] SEC("license") = "GPL";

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
	struct labels_record labels;
	struct walk walk;
	struct runtime_process runtime;
	struct chunk chunk;
	__u64 thread_pointer;
	__u64 busy_until_ns; // see within_time_budget()
	bool is_after_call;  // the task has just returned from the call that the sample is of
};

DEFINE_MAP(workspaces, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct workspace, 1, 0);
DEFINE_MAP(counters, BPF_MAP_TYPE_ARRAY, __u32, struct sample_counters, SIZED_AT_LOAD,
	   BPF_F_MMAPABLE);
DEFINE_MAP(shared_state, BPF_MAP_TYPE_ARRAY, __u32, struct shared_state, 1, BPF_F_MMAPABLE);

static __always_inline void *array_at(void *array, __u32 index)
{
	return bpf_map_lookup_elem(array, &index);
}

static __always_inline struct sample_counters *cpu_counters(void)
{
	return array_at(&counters, config.first_counters + bpf_get_smp_processor_id());
}

static __always_inline __u64 read_sequence(const struct sample_counters *counted)
{
	return *(const volatile __u64 *)&counted->sequence;
}

// Call it before the tables or the counts are used, and end_run() afterwards. Returns the time.
static __always_inline __u64 begin_run(struct sample_counters *counted)
{
	__sync_fetch_and_add(&counted->sequence, 1);
	// On arm64 the addition orders nothing. This load does, with the barrier in the clock.
	read_sequence(counted);
	return bpf_ktime_get_ns();
}

static __always_inline void end_run(struct sample_counters *counted)
{
	__sync_fetch_and_add(&counted->sequence, 1);
}

static __always_inline void count_lost(struct sample_counters *counted, enum lost_reason reason,
				       __u64 count, __u64 scale, __u64 weight)
{
	counted->lost[reason] += count;
	counted->lost_events[reason] += count * (scale ?: 1);
	counted->lost_weight[reason] += weight;
}

static __always_inline struct record_header make_header(__u16 type, __u64 time_ns)
{
	return (struct record_header){ type, config.source, bpf_get_smp_processor_id(), time_ns };
}

// The verifier allows arithmetic on an address only once it has been through a map.
static __always_inline __u64 address_as_number(const void *address, __u64 *in_map)
{
	*(const void *volatile *)in_map = address;
	return *(volatile __u64 *)in_map;
}

static __always_inline long read_user_word(__u64 *word, __u64 address)
{
	return bpf_probe_read_user(word, sizeof(*word), (const void *)address);
}
