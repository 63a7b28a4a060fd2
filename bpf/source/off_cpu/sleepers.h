// The map of threads, and the beginning and description of a thread's wait.
//
// Only a task's own fields are loaded directly. What they point to is read by a helper, because a
// direct load that faults, as of an exiting task's `mm`, crashes Linux 5.10.
#pragma once

#include "bpf/filter.h"
#include "bpf/source/off_cpu/choose_waits.h"
#include "bpf/user_stack.h"

// Waits count from the first up to the second. Each is 0 until then.
volatile __u64 off_cpu_start_ns = 0;
volatile __u64 off_cpu_stop_ns = 0;

DEFINE_MAP(sleepers, BPF_MAP_TYPE_HASH, __u32, struct sleeper, MAX_SLEEPERS, 0);

static __always_inline __u32 state_of(struct task_struct *task)
{
	struct task_struct___old *old = (void *)task;

	return bpf_core_field_exists(task->__state) ? task->__state
						    : (__u32)BPF_CORE_READ(old, state);
}

static __always_inline __u32 last_cpu_of(struct task_struct *task)
{
	struct task_struct___old *old = (void *)task;

	return bpf_core_field_exists(old->cpu) ? BPF_CORE_READ(old, cpu)
					       : BPF_CORE_READ(task, thread_info.cpu);
}

// A kernel thread that waits for work is idle, which is left out.
static __always_inline bool counts_as_waiting(struct task_struct *task, __u32 state)
{
	if (config.filter_cpus && !is_target_cpu(last_cpu_of(task)))
		return false;
	return !(task->flags & TASK_IS_KERNEL_THREAD) || !state ||
	       (state & (STATE_UNINTERRUPTIBLE | STATE_ADDS_NO_LOAD)) == STATE_UNINTERRUPTIBLE;
}

// NULL if there is no room.
static __always_inline struct sleeper *find_sleeper(__u32 key)
{
	struct sleeper *sleeper = bpf_map_lookup_elem(&sleepers, &key);

	if (sleeper)
		return sleeper;
	struct sample_counters *counted = cpu_counters();
	struct sleeper fresh = { 0 };

	draw_point(&fresh);
	bpf_map_update_elem(&sleepers, &key, &fresh, BPF_NOEXIST);
	sleeper = bpf_map_lookup_elem(&sleepers, &key);
	if (!sleeper && counted)
		count_lost(counted, LOST_THREADS_FULL, 1, 1, 0);
	return sleeper;
}

static __always_inline __u64 call_site(const struct saved_registers *saved)
{
	return mix(saved_pc(saved), saved_stack_pointer(saved));
}

static __always_inline void begin_wait(struct sleeper *sleeper, struct task_struct *task,
				       __u32 state, __u64 now_ns, struct saved_registers *saved)
{
	void *address = user_registers_address(task, task);

	sleeper->state = state ? WAIT_BLOCKED : WAIT_PREEMPTED;
	sleeper->since_ns = now_ns;
	sleeper->wait_id = 0;
	sleeper->is_in_call = true;
	sleeper->is_stopped = !!(state & (STATE_STOPPED | STATE_TRACED));
	sleeper->waking = (struct waking){ 0 };
	if ((task->flags & TASK_IS_EXITING) ||
	    read_user_registers(task, address, saved) == END_NO_USER_STACK)
		return;
	sleeper->wait_id = mix(now_ns, task->pid) | 1;
	sleeper->is_in_call = is_in_system_call(saved, address, state != 0);
	if (!sleeper->is_in_call)
		return;
	if (sleeper->pending_id && sleeper->call_site == call_site(saved))
		sleeper->wait_id = sleeper->pending_id;
	else
		sleeper->pending_id = 0;
	sleeper->call_site = call_site(saved);
	sleeper->exec_count = task->self_exec_id;
}

static __noinline void describe_context(struct wait_context *context, const struct sleeper *sleeper,
					struct task_struct *task)
{
	struct system_call call;
	struct file *file = NULL;

	*context = (struct wait_context){ IN_KERNEL, .waits_for_io = BPF_CORE_READ_BITFIELD_PROBED(
							     task, in_iowait) };
	if (!sleeper->wait_id || sleeper->is_stopped)
		return;
	read_system_call(&call, user_registers_address(task, task));
	context->call = call.number < 0	 ? IN_NO_CALL
			: call.is_native ? (__s32)call.number
					 : IN_32_BIT_CALL;
	struct fdtable *table = BPF_CORE_READ(task, files, fdt);

	if ((__u32)call.arguments[0] >= BPF_CORE_READ(table, max_fds))
		return;
	bpf_probe_read_kernel(&file, sizeof(void *),
			      BPF_CORE_READ(table, fd) + (__u32)call.arguments[0]);
	if (!file)
		return;
	struct inode *inode = BPF_CORE_READ(file, f_inode);

	context->file_mode = BPF_CORE_READ(inode, i_mode);
	context->filesystem = BPF_CORE_READ(inode, i_sb, s_magic);
}

// Fills in all of the record but its count and its times.
static __always_inline void describe_wait(struct wait_record *wait, const struct sleeper *sleeper,
					  struct task_struct *task)
{
	int bytes = config.user_only ? 0
				     : (int)bpf_get_task_stack(task, wait->kernel_frames,
							       sizeof(wait->kernel_frames), 0);

	__builtin_memset(&wait->owner, 0, sizeof(wait->owner));
	describe_owner(&wait->owner, task, process_id(task), false);
	wait->header = make_header(RECORD_OF_SOURCE, bpf_ktime_get_ns());
	wait->wait_id = sleeper->wait_id;
	wait->state = sleeper->state;
	wait->waking = sleeper->waking;
	describe_context(&wait->context, sleeper, task);
	wait->kernel_frame_count = bytes > 0 ? (__u32)bytes / sizeof(__u64) : 0;
}

static __always_inline __u64 length_until(__u64 since_ns, __u64 now_ns)
{
	__u64 end_ns = off_cpu_stop_ns ?: now_ns;

	return end_ns > since_ns ? end_ns - since_ns : 1;
}
