// The programs that follow threads off the CPU and back (see include/off_cpu.h).
//
// Only a task's own fields are loaded directly. What they point to is read by a helper, because a
// direct load that faults, as of an exiting task's `mm`, crashes Linux 5.10.
#pragma once

#include "bpf/choose_waits.h"
#include "bpf/filter.h"
#include "bpf/user_stack.h"

// Waits count from the first up to the second. Each is 0 until then.
volatile __u64 off_cpu_start_ns = 0;
volatile __u64 off_cpu_stop_ns = 0;
// User space waits for this to be 0 before it reuses a part of the tables.
__u64 off_cpu_walks_running = 0;

struct switch_space {
	struct throttle throttle;
	struct saved_registers saved;
	struct wait_record wait;
};

DEFINE_MAP(sleepers, BPF_MAP_TYPE_HASH, __u32, struct sleeper, SIZED_AT_LOAD, 0);
DEFINE_MAP(switch_spaces, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct switch_space, 1, 0);
DEFINE_MAP(target_cpus, BPF_MAP_TYPE_ARRAY, __u32, __u32, SIZED_AT_LOAD, 0);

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
	if (config.filter_cpus) {
		__u32 *is_chosen = array_at(&target_cpus, last_cpu_of(task));

		if (!is_chosen || !*is_chosen)
			return false;
	}
	return !(task->flags & TASK_IS_KERNEL_THREAD) || !state ||
	       (state & (STATE_UNINTERRUPTIBLE | STATE_ADDS_NO_LOAD)) == STATE_UNINTERRUPTIBLE;
}

// NULL if there is no room.
static __always_inline struct sleeper *find_sleeper(__u32 key)
{
	struct sleeper *sleeper = bpf_map_lookup_elem(&sleepers, &key);

	if (sleeper)
		return sleeper;
	struct sample_counters *counted = array_at(&counters, 0);
	struct sleeper fresh = { 0 };

	draw_point(&fresh);
	bpf_map_update_elem(&sleepers, &key, &fresh, BPF_NOEXIST);
	sleeper = bpf_map_lookup_elem(&sleepers, &key);
	if (!sleeper && counted)
		count_lost(counted, LOST_THREADS_FULL, 1, 0);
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
	sleeper->ticket = 0;
	sleeper->is_in_call = true;
	if ((task->flags & TASK_IS_EXITING) ||
	    read_user_registers(task, address, saved) == END_NO_USER_STACK)
		return;
	sleeper->ticket = mix(now_ns, task->pid) | 1;
	sleeper->is_in_call = is_in_system_call(saved, address, state != 0);
	if (!sleeper->is_in_call)
		return;
	if (sleeper->owed_ticket && sleeper->call_site == call_site(saved))
		sleeper->ticket = sleeper->owed_ticket;
	else
		sleeper->owed_ticket = 0;
	sleeper->call_site = call_site(saved);
	sleeper->exec_count = task->self_exec_id;
}

// What send_stack() is to send.
enum stack_wanted {
	STACK_WHOLE,
	STACK_NONE,	    // that a wait had is gone, after an exec
	STACK_ANNOUNCEMENT, // a leaf, and only if user space has to be told of the process
};

static __always_inline void send_stack(void *ctx, __u64 ticket, enum stack_wanted wanted,
				       bool can_walk)
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	struct sample_counters *counted = array_at(&counters, 0);
	struct workspace *space = array_at(&workspaces, 0);
	__u64 now_ns = bpf_ktime_get_ns();

	if (!counted || !space || *(volatile bool *)&space->is_taken)
		return;
	struct sample_record *record = &space->record;

	*(volatile bool *)&space->is_taken = true;
	__sync_fetch_and_add(&off_cpu_walks_running, 1);
	begin_sample(space, task, current_process_id(task), now_ns);
	record->ticket = ticket;
	record->key.end = END_NO_USER_STACK;
	if (wanted != STACK_NONE)
		take_user_stack(space, task, can_walk, wanted == STACK_ANNOUNCEMENT);
	if (wanted != STACK_ANNOUNCEMENT || (record->key.flags & SAMPLE_WANTS_TABLE))
		send_sample(ctx, space, false);
	counted->busy_ns += charge_time(space, now_ns);
	__sync_fetch_and_add(&off_cpu_walks_running, -1);
	*(volatile bool *)&space->is_taken = false;
}

static __always_inline void switch_out(void *ctx, struct switch_space *space,
				       struct task_struct *task, bool is_preempted, bool can_walk)
{
	__u32 state = is_preempted ? 0 : state_of(task);
	__u32 pid = current_process_id(task);
	__u32 key = task->pid;

	if (state & STATE_DEAD)
		bpf_map_delete_elem(&sleepers, &key);
	if (!pid || (state & STATE_DEAD) || off_cpu_stop_ns || !is_target(task, pid) ||
	    !counts_as_waiting(task, state))
		return;
	struct sleeper *sleeper = find_sleeper(key);
	__u64 now_ns = bpf_ktime_get_ns();

	if (!sleeper)
		return;
	begin_wait(sleeper, task, state, now_ns, &space->saved);
	if (!sleeper->is_in_call)
		sleeper->weight = state & STATE_STOPPED
					  ? 1
					  : choose_blindly(sleeper, &space->throttle, now_ns);
	bool takes_stack = !sleeper->is_in_call && sleeper->weight;
	__u64 exec_vm = BPF_CORE_READ(task, mm, exec_vm);

	// By the time that it wakes, user space will have opened its files and met its runtime.
	if (!takes_stack && (!sleeper->ticket || exec_vm == sleeper->announced_exec_vm))
		return;
	sleeper->announced_exec_vm = exec_vm;
	send_stack(ctx, takes_stack ? sleeper->ticket : 0,
		   takes_stack ? STACK_WHOLE : STACK_ANNOUNCEMENT, can_walk);
}

// All but its count and its time.
static __always_inline void describe_wait(struct wait_record *wait, const struct sleeper *sleeper,
					  struct task_struct *task)
{
	int bytes = config.user_only ? 0
				     : (int)bpf_get_task_stack(task, wait->kernel_frames,
							       sizeof(wait->kernel_frames), 0);

	__builtin_memset(&wait->owner, 0, sizeof(wait->owner));
	describe_owner(&wait->owner, task, process_id(task), false);
	wait->header = (struct record_header){ .type = RECORD_WAIT, .time_ns = bpf_ktime_get_ns() };
	wait->ticket = sleeper->ticket;
	wait->state = sleeper->state;
	wait->kernel_frame_count = bytes > 0 ? (__u32)bytes / sizeof(__u64) : 0;
}

static __always_inline __u64 length_until(__u64 since_ns, __u64 now_ns)
{
	__u64 end_ns = off_cpu_stop_ns ?: now_ns;

	return end_ns > since_ns ? end_ns - since_ns : 1;
}

static __always_inline void switch_in(struct switch_space *space, struct task_struct *task)
{
	__u32 key = task->pid;
	struct sleeper *sleeper = key ? bpf_map_lookup_elem(&sleepers, &key) : NULL;
	struct wait_record *wait = &space->wait;

	if (!sleeper || !sleeper->since_ns)
		return;
	__u64 now_ns = bpf_ktime_get_ns();
	__u64 length_ns = length_until(sleeper->since_ns, now_ns);

	wait->since_ns = sleeper->since_ns;
	sleeper->since_ns = 0;
	wait->total_ns = sleeper->is_in_call
				 ? choose_by_length(sleeper, &space->throttle, length_ns, now_ns)
				 : length_ns * sleeper->weight;
	struct sample_counters *counted = wait->total_ns ? array_at(&counters, 0) : NULL;

	if (!counted)
		return;
	wait->count = (wait->total_ns + random_below(length_ns)) / length_ns;
	describe_wait(wait, sleeper, task);
	counted->passed++;

	__u64 wake = wake_if_filling(bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA));
	__u64 size = offsetof(struct wait_record, kernel_frames) +
		     wait->kernel_frame_count * sizeof(__u64);

	OPAQUE(size);
	if (size > sizeof(*wait) || bpf_ringbuf_output(&ring, wait, size, wake))
		count_lost(counted, LOST_RING_FULL, wait->count, wait->total_ns);
	else if (sleeper->is_in_call && sleeper->ticket)
		sleeper->owed_ticket = sleeper->ticket;
	counted->busy_ns += bpf_ktime_get_ns() - now_ns;
}

// The tracepoint's arguments.
struct switch_arguments {
	__u64 is_preempted;
	struct task_struct *previous;
	struct task_struct *next;
};

static __always_inline int follow_switch(struct switch_arguments *ctx, bool can_walk)
{
	struct switch_space *space = array_at(&switch_spaces, 0);

	if (!space || !off_cpu_start_ns)
		return 0;
	switch_out(ctx, space, ctx->previous, (__u8)ctx->is_preempted, can_walk);
	switch_in(space, ctx->next);
	return 0;
}

// Global, so that its registers are off the BPF stack again before the walk.
__noinline int is_at_call_site(__u64 site)
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	struct saved_registers saved;

	bpf_probe_read_kernel(&saved, sizeof(saved), user_registers_address(task, NULL));
	return call_site(&saved) == site;
}

static __always_inline int pay_stack(void *ctx, bool can_walk)
{
	__u32 key = (__u32)bpf_get_current_pid_tgid();
	struct sleeper *sleeper = bpf_map_lookup_elem(&sleepers, &key);

	if (!sleeper || !sleeper->owed_ticket)
		return 0;
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	bool has_execed = BPF_CORE_READ(task, self_exec_id) != sleeper->exec_count;
	__u64 ticket = sleeper->owed_ticket;

	sleeper->owed_ticket = 0;
	if (has_execed || is_at_call_site(sleeper->call_site))
		send_stack(ctx, ticket, has_execed ? STACK_NONE : STACK_WHOLE, can_walk);
	return 0;
}

// Of each pair, one is loaded, as with the timer's programs.

SEC("tp_btf/sched_switch")
int switch_and_walk(struct switch_arguments *ctx)
{
	return follow_switch(ctx, true);
}

SEC("tp_btf/sched_switch")
int switch_plain(struct switch_arguments *ctx)
{
	return follow_switch(ctx, false);
}

SEC("raw_tracepoint/sys_exit")
int return_and_walk(void *ctx)
{
	return pay_stack(ctx, true);
}

SEC("raw_tracepoint/sys_exit")
int return_plain(void *ctx)
{
	return pay_stack(ctx, false);
}
