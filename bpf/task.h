// Who a task is: its ids as sonde sees them, its names and its cgroup.
#pragma once

#include "bpf/state.h"

#define MAX_PID_NAMESPACE_DEPTH 32

// The number of a `struct pid` in sonde's namespace, or 0 if it has none there.
__noinline int number_in_our_namespace(__u64 pid_address)
{
	struct pid *pid = (struct pid *)pid_address;
	__u32 deepest = BPF_CORE_READ(pid, level);
	__u64 numbers = pid_address + bpf_core_field_offset(struct pid, numbers);

	for (__u32 level = 1; level <= deepest && level <= MAX_PID_NAMESPACE_DEPTH; level++) {
		struct upid *upid =
			(void *)(numbers + (__u64)level * bpf_core_type_size(struct upid));

		if (BPF_CORE_READ(upid, ns, ns.inum) == config.pid_namespace)
			return BPF_CORE_READ(upid, nr);
	}
	return 0;
}

static __always_inline bool sees_whole_host(void)
{
	return config.pid_namespace == INITIAL_PID_NAMESPACE;
}

static __always_inline __u32 process_id(struct task_struct *task)
{
	if (sees_whole_host())
		return BPF_CORE_READ(task, tgid);
	return number_in_our_namespace((__u64)BPF_CORE_READ(task, group_leader, thread_pid));
}

static __always_inline __u32 current_process_id(struct task_struct *task)
{
	return sees_whole_host() ? bpf_get_current_pid_tgid() >> 32 : process_id(task);
}

static __always_inline __u32 thread_id(struct task_struct *task, bool is_current)
{
	if (sees_whole_host())
		return is_current ? (__u32)bpf_get_current_pid_tgid()
				  : (__u32)BPF_CORE_READ(task, pid);
	return number_in_our_namespace((__u64)BPF_CORE_READ(task, thread_pid));
}

static __always_inline struct cgroup *cgroup_v2_of(struct task_struct *task)
{
	return BPF_CORE_READ(task, cgroups, dfl_cgrp);
}

static __always_inline struct cgroup *cgroup_v1_of(struct task_struct *task)
{
	__u64 states =
		(__u64)BPF_CORE_READ(task, cgroups) + bpf_core_field_offset(struct css_set, subsys);
	__u64 index = bpf_core_enum_value(enum cgroup_subsys_id, cpu_cgrp_id);
	struct cgroup_subsys_state *state = NULL;

	bpf_probe_read_kernel(&state, sizeof(void *), (void *)(states + index * sizeof(void *)));
	return BPF_CORE_READ(state, cgroup);
}

static __always_inline __u32 mount_namespace_of(struct task_struct *task)
{
	return BPF_CORE_READ(task, nsproxy, mnt_ns, ns.inum);
}

// Each exec opens its program anew and places a new stack, and a fork keeps both.
static __always_inline void describe_memory(struct sample_owner *owner, struct mm_struct *mm)
{
	owner->start_stack = BPF_CORE_READ(mm, start_stack);
	owner->family =
		mix(mix(config.hash_seed, owner->start_stack), (__u64)BPF_CORE_READ(mm, exe_file));
}

static __always_inline __u64 exec_id_of(struct task_struct *task, struct task_struct *leader,
					__u32 pid)
{
	return mix(mix_pair(pid, BPF_CORE_READ(leader, start_time)),
		   BPF_CORE_READ(task, self_exec_id));
}

// `owner` is all zeros. Leaves the fields of describe_memory() as they are.
static __always_inline void describe_owner(struct sample_owner *owner, struct task_struct *task,
					   __u32 pid, bool is_current)
{
	struct task_struct *leader = BPF_CORE_READ(task, group_leader);

	owner->pid = pid;
	owner->tid = thread_id(task, is_current);
	owner->exec_id = exec_id_of(task, leader, pid);
	owner->cgroup_v2_id = is_current ? bpf_get_current_cgroup_id()
					 : BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, id);
	if (config.has_cgroup_v1) {
		struct cgroup *v1 = cgroup_v1_of(task);

		owner->cgroup_v1_id = BPF_CORE_READ(v1, kn, id);
	}
	if (is_current)
		bpf_get_current_comm(owner->thread_name, sizeof(owner->thread_name));
	else
		BPF_CORE_READ_STR_INTO(&owner->thread_name, task, comm);
	if (leader == task)
		__builtin_memcpy(owner->process_name, owner->thread_name, TASK_NAME_BYTES);
	else
		BPF_CORE_READ_STR_INTO(&owner->process_name, leader, comm);
}
