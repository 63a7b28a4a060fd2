// Which tasks are targets.
#pragma once

#include "bpf/task.h"
#include "include/name_patterns.h"

#define MAX_CGROUP_DEPTH 64
#define MAX_HIERARCHIES 24

// A bit for each process id.
DEFINE_MAP(target_pids, BPF_MAP_TYPE_ARRAY, __u32, __u64, SIZED_AT_LOAD, 0);
DEFINE_MAP(target_cgroups, BPF_MAP_TYPE_HASH, __u64, __u8, SIZED_AT_LOAD, 0);
DEFINE_MAP(target_cpus, BPF_MAP_TYPE_ARRAY, __u32, __u32, SIZED_AT_LOAD, 0);
DEFINE_MAP(target_names, BPF_MAP_TYPE_ARRAY, __u32, struct pattern_bits, SIZED_AT_LOAD, 0);

// For sources whose programs run on every CPU.
static __always_inline bool is_target_cpu(__u32 cpu)
{
	if (!config.filter_cpus)
		return true;
	const __u32 *is_chosen = array_at(&target_cpus, cpu);

	return is_chosen && *is_chosen;
}

static __always_inline bool is_target_pid(__u32 pid)
{
	__u64 *word = array_at(&target_pids, pid / 64);

	return word && (*word >> (pid % 64) & 1);
}

// Only one CPU at a time has a reason to change a given bit, so adding it is safe. Atomic `or` and
// `and` need Linux 5.12.
static __always_inline void set_target_pid(__u32 pid, bool is_target)
{
	__u64 *word = array_at(&target_pids, pid / 64);
	__u64 bit = 1ULL << (pid % 64);

	if (word && !!(*word & bit) != is_target)
		__sync_fetch_and_add(word, is_target ? bit : -bit);
}

__noinline int is_under_target_cgroup(__u64 cgroup_address, __u32 hierarchy_id)
{
	struct cgroup *cgroup = (struct cgroup *)cgroup_address;

	for (int depth = 0; cgroup && depth < MAX_CGROUP_DEPTH; depth++) {
		__u64 key = target_cgroup_key(hierarchy_id, BPF_CORE_READ(cgroup, kn, id));

		if (bpf_map_lookup_elem(&target_cgroups, &key))
			return 1;
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
	return 0;
}

// A task has a link to its cgroup in each hierarchy.
__noinline int is_under_target_v1_cgroup(__u64 set_address, __u64 hierarchies)
{
	__u64 head = set_address + bpf_core_field_offset(struct css_set, cgrp_links);
	struct list_head *next = (struct list_head *)head;

	for (int i = 0; i < MAX_HIERARCHIES; i++) {
		next = BPF_CORE_READ(next, next);
		if ((__u64)next == head)
			break;
		struct cgrp_cset_link *link =
			(void *)next - bpf_core_field_offset(struct cgrp_cset_link, cgrp_link);
		struct cgroup *cgroup = BPF_CORE_READ(link, cgrp);
		__u32 id = BPF_CORE_READ(cgroup, root, hierarchy_id);

		if (id && (hierarchies >> (id % 64) & 1) &&
		    is_under_target_cgroup((__u64)cgroup, id))
			return 1;
	}
	return 0;
}

__noinline int has_target_name(__u64 leader_address)
{
	const struct pattern_bits *start = array_at(&target_names, ROW_START);
	const struct pattern_bits *stars = array_at(&target_names, ROW_STARS);
	const struct pattern_bits *ends = array_at(&target_names, ROW_END);
	__u8 name[TASK_NAME_BYTES] = { 0 };

	if (!start || !stars || !ends)
		return 0;
	struct pattern_bits state = *start;

	BPF_CORE_READ_STR_INTO(&name, (struct task_struct *)leader_address, comm);
	for (int i = 0; i < TASK_NAME_BYTES && name[i]; i++) {
		const struct pattern_bits *of_byte = array_at(&target_names, name[i]);

		if (!of_byte)
			return 0;
		patterns_step(&state, of_byte, stars);
	}
	return patterns_meet(&state, ends);
}

static __always_inline bool is_target(struct task_struct *task, __u32 pid)
{
	if (!config.filter_pids && !config.filter_cgroups && !config.filter_names)
		return true;
	if (config.filter_names && pid && has_target_name((__u64)BPF_CORE_READ(task, group_leader)))
		return true;
	if (config.filter_pids && is_target_pid(pid))
		return true;
	if (!config.filter_cgroups)
		return false;
	if (is_under_target_cgroup((__u64)cgroup_v2_of(task), 0))
		return true;
	struct shared_state *state = array_at(&shared_state, 0);

	return state && state->target_v1_hierarchies &&
	       is_under_target_v1_cgroup((__u64)BPF_CORE_READ(task, cgroups),
					 state->target_v1_hierarchies);
}

// Clearing matters as much as setting: the id may have been a target's before.
SEC("raw_tracepoint/sched_process_fork")
int inherit_target(struct bpf_raw_tracepoint_args *ctx)
{
	__u32 parent = process_id((struct task_struct *)ctx->args[0]);
	__u32 child = process_id((struct task_struct *)ctx->args[1]);

	if (child && child != parent)
		set_target_pid(child, is_target_pid(parent));
	return 0;
}

SEC("raw_tracepoint/sched_process_exec")
int start_at_exec(struct bpf_raw_tracepoint_args *ctx)
{
	__u32 pid = process_id((struct task_struct *)ctx->args[0]);
	struct shared_state *state = array_at(&shared_state, 0);

	if (state && pid && pid == state->pid_awaiting_exec) {
		set_target_pid(pid, true);
		state->pid_awaiting_exec = 0;
	}
	return 0;
}
