// What user space fixes before the programs are loaded.
#pragma once

#include <linux/types.h>

enum unwind_mode {
	UNWIND_AUTO, // walk in the kernel, and copy the stack at a miss
	UNWIND_COPY,
	UNWIND_FP,
};

// The programs that are loaded only once a process needs them.
enum late_programs {
	LATE_STEPPERS, // they also step through language runtimes' own code
	LATE_READERS,  // they read interpreters' frames
	LATE_PROGRAMS_COUNT
};

#define MAX_PIDS (4 * 1024 * 1024)
#define MAX_TARGET_CGROUPS 4096
#define INITIAL_PID_NAMESPACE 0xeffffffcU

// A key of the map of target cgroups. Version 2 is hierarchy 0.
static inline __u64 target_cgroup_key(__u32 hierarchy_id, __u64 cgroup_id)
{
	return cgroup_id ^ (__u64)hierarchy_id << 48;
}

// How a source that may fire at any rate keeps to its share of a CPU (see bpf/thinning.h).
struct thinning_config {
	__u64 burst_ns;
	__u32 period;	     // one in so many is taken at most
	__u32 was_asked_for; // the period was, so nothing but time is a reason to take fewer
	__u32 time_ratio;    // to the time that samples take
	__u32 jiffies_shift; // gives the steps in which thinning wears off
};

#define MAX_EVENT_PERIOD (1U << 30)

struct sampler_config {
	struct thinning_config thinning; // the source sets it
	__u64 period_ns;
	__u64 hash_seed;
	__u64 ring_bytes;
	__u64 kernel_stack_bytes;
	__u64 user_address_mask;
	__u32 pid_namespace; // sonde's, by inode number
	__u32 log_entries;   // for each CPU; a power of two, or 0 for no time log
	__u32 trace_depth;   // frames in an entry of the stack trace maps
	__u8 unwind_mode;
	__u8 filter_pids;
	__u8 filter_cgroups;
	__u8 filter_names;
	__u8 filter_cpus;
	__u8 user_only;
	__u8 keep_threads;
	__u8 has_cgroup_v1; // the cpu controller is mounted as version 1
	__u8 has_task_pt_regs;
	__u8 has_tail_calls;
	__u8 source;	      // the index of the source that this BPF object belongs to
	__u32 first_counters; // the source's first entry in the map of counters
};

// What all sources' programs share with user space, which maps it.
struct shared_state {
	// A bit for each cgroup hierarchy of version 1 that has targets, by its id modulo 64.
	__u64 target_v1_hierarchies;
	__u64 cgroups_unreported; // new cgroups whose record found no room in the ring
	__u32 pid_awaiting_exec;  // a launched command, which becomes a target when it calls exec
	__u32 runtime_process_count;
	__u32 has_label_places;
	// User space raises this to have the language runtimes send their names again.
	__u32 names_epoch;
};
