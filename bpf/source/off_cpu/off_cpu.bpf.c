// The programs that follow threads off the CPU and back (see source/off_cpu/records.h).

#include "bpf/labels.h"
#include "bpf/source/off_cpu/list_sleepers.h"
#include "bpf/source/off_cpu/sleepers.h"

struct switch_space {
	struct throttle throttle;
	struct saved_registers saved;
	struct wait_record wait;
	__u64 scratch;
};

DEFINE_MAP(switch_spaces, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct switch_space, 1, 0);

// What send_stack() is to send.
enum stack_wanted {
	STACK_WHOLE,
	STACK_OF_WAKER,	    // with the kernel's frames
	STACK_NONE,	    // the wait's stack is gone, after an exec
	STACK_ANNOUNCEMENT, // a leaf, and only if user space has to be told of the process
};

static __always_inline void send_stack(struct program program, __u64 wait_id,
				       enum stack_wanted wanted)
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	struct sample_counters *counted = cpu_counters();
	struct workspace *space = array_at(&workspaces, 0);

	// Where a program can be preempted, it may be in the middle of a run on this CPU.
	if (!counted || !space || read_sequence(counted) % 2)
		return;
	struct sample_record *record = &space->record;
	__u64 now_ns = begin_run(counted);

	begin_sample(space, task, current_process_id(task), now_ns);
	record->join_id = wait_id;
	record->key.end = END_NO_USER_STACK;
	if (wanted != STACK_NONE)
		take_user_stack(space, task, program, wanted == STACK_ANNOUNCEMENT);
	take_labels();
	if (wanted != STACK_ANNOUNCEMENT || (record->key.flags & SAMPLE_WANTS_TABLE))
		send_labelled_sample(program.ctx, space,
				     wanted == STACK_OF_WAKER && !config.user_only);
	counted->busy_ns += charge_time(space, now_ns);
	end_run(counted);
}

static __always_inline void switch_out(struct program program, struct switch_space *space,
				       struct task_struct *task, bool is_preempted)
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

	// By the time that it wakes, user space will have opened its files and detected its
	// runtime.
	if (!takes_stack && (!sleeper->wait_id || exec_vm == sleeper->announced_exec_vm))
		return;
	sleeper->announced_exec_vm = exec_vm;
	send_stack(program, takes_stack ? sleeper->wait_id : 0,
		   takes_stack ? STACK_WHOLE : STACK_ANNOUNCEMENT);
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
	wait->until_ns = sleeper->since_ns + length_ns;
	wait->goes_on = false;
	sleeper->since_ns = 0;
	wait->total_ns = sleeper->is_in_call
				 ? choose_by_length(sleeper, &space->throttle, length_ns, now_ns)
				 : length_ns * sleeper->weight;
	struct sample_counters *counted = wait->total_ns ? cpu_counters() : NULL;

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
		count_lost(counted, LOST_RING_FULL, wait->count, 1, wait->total_ns);
	else if (sleeper->is_in_call && sleeper->wait_id)
		sleeper->pending_id = sleeper->wait_id;
	counted->busy_ns += bpf_ktime_get_ns() - now_ns;
}

// The tracepoint's arguments.
struct switch_arguments {
	__u64 is_preempted;
	struct task_struct *previous;
	struct task_struct *next;
};

static __always_inline void follow_switch(struct switch_arguments *ctx, struct program program)
{
	struct switch_space *space = array_at(&switch_spaces, 0);

	if (!space || !off_cpu_start_ns)
		return;
	switch_out(program, space, ctx->previous, (__u8)ctx->is_preempted);
	switch_in(space, ctx->next);
}

// An interrupt borrows whichever task was running. It has a stack of its own, or else it came from
// user mode, and the task is in no system call. `ctx` lies on the stack that is in use.
static __always_inline bool runs_as_task(const void *ctx)
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	struct switch_space *space = array_at(&switch_spaces, 0);

	if (!space || !(__u32)bpf_get_current_pid_tgid() ||
	    address_as_number(ctx, &space->scratch) - (__u64)BPF_CORE_READ(task, stack) >=
		    config.kernel_stack_bytes)
		return false;
	return (BPF_CORE_READ(task, flags) & (TASK_IS_KERNEL_THREAD | TASK_IS_EXITING)) ||
	       system_call_number(user_registers_address(task, NULL)) >= 0;
}

struct waking_arguments {
	struct task_struct *task;
};

// Gives the thread if the current task has ended its wait.
static __always_inline struct sleeper *note_waking(struct waking_arguments *ctx)
{
	__u32 key = ctx->task->pid;
	struct sleeper *sleeper = bpf_map_lookup_elem(&sleepers, &key);

	if (!sleeper || !sleeper->since_ns || sleeper->state != WAIT_BLOCKED ||
	    sleeper->waking.time_ns)
		return NULL;
	sleeper->waking.time_ns = bpf_ktime_get_ns();
	if (!runs_as_task(ctx))
		return NULL;
	bpf_get_current_comm(sleeper->waking.name, sizeof(sleeper->waking.name));
	return sleeper;
}

SEC("tp_btf/sched_waking")
int note_waker(struct waking_arguments *ctx)
{
	note_waking(ctx);
	return 0;
}

static __always_inline void take_waker(struct waking_arguments *ctx, struct program program)
{
	struct sleeper *sleeper = note_waking(ctx);

	if (!sleeper || !current_process_id((struct task_struct *)bpf_get_current_task()))
		return;
	__u64 length_ns = sleeper->waking.time_ns - sleeper->since_ns;

	// Only for a wait that is going to be chosen.
	if (sleeper->is_in_call
		    ? length_ns < config.period_ns && length_ns <= sleeper->until_point_ns
		    : !sleeper->weight)
		return;
	sleeper->waking.stack_id = mix(sleeper->waking.time_ns, sleeper->wait_id) << 1;
	send_stack(program, sleeper->waking.stack_id, STACK_OF_WAKER);
}

// A new thread waits for a CPU before it first runs.
SEC("tp_btf/sched_wakeup_new")
int note_new_thread(struct waking_arguments *ctx)
{
	struct task_struct *task = ctx->task;
	__u32 pid = process_id(task);
	struct sleeper *sleeper = off_cpu_start_ns && !off_cpu_stop_ns && pid &&
						  is_target(task, pid) && counts_as_waiting(task, 0)
					  ? find_sleeper(task->pid)
					  : NULL;

	if (sleeper) {
		sleeper->state = WAIT_PREEMPTED;
		sleeper->since_ns = bpf_ktime_get_ns();
		sleeper->is_in_call = true;
	}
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

static __always_inline void attach_stack(void *ctx __attribute__((unused)), struct program program)
{
	__u32 key = (__u32)bpf_get_current_pid_tgid();
	struct sleeper *sleeper = bpf_map_lookup_elem(&sleepers, &key);

	if (!sleeper || !sleeper->pending_id)
		return;
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	bool has_execed = BPF_CORE_READ(task, self_exec_id) != sleeper->exec_count;
	__u64 wait_id = sleeper->pending_id;

	sleeper->pending_id = 0;
	if (has_execed || is_at_call_site(sleeper->call_site))
		send_stack(program, wait_id, has_execed ? STACK_NONE : STACK_WHOLE);
}

DEFINE_PROGRAMS("tp_btf/sched_switch", switch, struct switch_arguments, follow_switch, 0)
DEFINE_PROGRAMS("raw_tracepoint/sys_exit", leave, void, attach_stack, 0)
DEFINE_PROGRAMS("tp_btf/sched_waking", waker, struct waking_arguments, take_waker, 0)
