// The program that runs at each timer tick: filter, take the stacks, then count or send them.

#include "bpf/arch.h"
#include "bpf/filter.h"
#include "bpf/python.h"
#include "bpf/send.h"
#include "bpf/walk.h"

// The helpers that read memory and stacks are offered only under this licence.
char LICENSE[] SEC("license") = "GPL";

// Sampling may take a quarter of a CPU's time, and more only for a short burst.
#define TIME_BUDGET_RATIO 4
#define TIME_BURST_NS 50000000

static __always_inline bool within_time_budget(const struct workspace *space, __u64 now_ns)
{
	return space->busy_until_ns < now_ns + TIME_BURST_NS;
}

static __always_inline void charge_time(struct workspace *space, __u64 now_ns, __u64 spent_ns)
{
	// A virtual CPU can be stopped for long in the middle of a run. That is no work of ours.
	if (spent_ns > TIME_BURST_NS / TIME_BUDGET_RATIO / 8)
		spent_ns = TIME_BURST_NS / TIME_BUDGET_RATIO / 8;
	if (space->busy_until_ns < now_ns)
		space->busy_until_ns = now_ns;
	space->busy_until_ns += spent_ns * TIME_BUDGET_RATIO;
}

// The idle task is idle on its own stack. On another, it is serving a softirq.
static __always_inline bool is_idling(struct task_struct *task, __u64 sp)
{
	return sp - (__u64)BPF_CORE_READ(task, stack) < 2 * config.kernel_stack_bytes;
}

// Where the kernel saved the registers of the task's user mode.
static __always_inline void *user_registers_address(struct task_struct *task)
{
	if (config.has_task_pt_regs)
		return (void *)bpf_task_pt_regs(bpf_get_current_task_btf());
	return BPF_CORE_READ(task, stack) + config.kernel_stack_bytes -
	       bpf_core_type_size(struct pt_regs);
}

// Fills in the record's registers and what it says of the address space. Returns END_COMPLETE if
// there is a stack to walk.
static __always_inline enum stack_end read_user_state(struct workspace *space,
						      struct task_struct *task)
{
	struct mm_struct *mm = BPF_CORE_READ(task, mm);
	struct sample_record *record = &space->record;
	struct saved_registers saved;

	if (!mm || (BPF_CORE_READ(task, flags) & (TASK_IS_KERNEL_THREAD | TASK_IS_IO_WORKER)) ||
	    BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
		return END_NO_USER_STACK;
	bpf_probe_read_kernel(&saved, sizeof(saved), user_registers_address(task));
	unpack_registers(&record->registers, &saved);
	// Workers that the kernel runs inside a process have never been in user mode.
	if (!record->registers.pc && !saved_stack_pointer(&saved))
		return END_NO_USER_STACK;

	record->exec_vm = BPF_CORE_READ(mm, exec_vm);
	record->key.owner.start_stack = BPF_CORE_READ(mm, start_stack);
	space->stack_top = record->key.owner.start_stack;
	return is_native_abi(&saved) ? END_COMPLETE : END_UNSUPPORTED_ABI;
}

// Ends the stack at the frames that it has, or else at its leaf.
static __always_inline void cut_stack(struct sample_record *record, enum stack_end end)
{
	record->key.end = end;
	record->key.flags &= SAMPLE_WANTS_TABLE;
	if (!record->user_frame_count) {
		record->frames[0] = record->registers.pc;
		record->user_frame_count = 1;
	}
}

static __always_inline void take_user_stack(struct workspace *space, struct task_struct *task,
					    bool can_walk)
{
	struct sample_record *record = &space->record;
	enum stack_end end = read_user_state(space, task);

	record->key.end = end;
	if (end == END_NO_USER_STACK)
		return;
	bool has_table = open_table(space);

	if (!has_table)
		record->key.flags |= SAMPLE_WANTS_TABLE;
	if (end != END_COMPLETE)
		cut_stack(record, end);
	else if (!within_time_budget(space, record->header.time_ns))
		cut_stack(record, END_TIME_BUDGET);
	else if (config.unwind_mode == UNWIND_FP)
		record->key.flags |= SAMPLE_FRAME_POINTERS;
	else if (can_walk && has_table)
		walk_stack(space);
	else
		record->key.flags |= SAMPLE_UNFINISHED;
	if (record->key.flags & SAMPLE_UNFINISHED)
		space->thread_pointer = thread_pointer(task);
	if (config.unwind_mode != UNWIND_FP && end == END_COMPLETE &&
	    record->key.end != END_TIME_BUDGET)
		take_python_frames(space);
}

// The maps and the ring each stand in for the other when it is full. Global, so that the verifier
// checks it once and not for each way in which a stack can have been taken.
__noinline int deliver(struct bpf_perf_event_data *ctx, int in_kernel)
{
	struct sample_counters *counted = array_at(&counters, 0);
	struct workspace *space = array_at(&workspaces, 0);

	if (!counted || !space)
		return 0;
	struct sample_record *record = &space->record;

	if (record->key.flags & (SAMPLE_UNFINISHED | SAMPLE_WANTS_TABLE)) {
		if (send_sample(ctx, space, in_kernel))
			return 0;
		if (record->key.flags & SAMPLE_UNFINISHED)
			cut_stack(record, END_COPY_BUDGET);
	}
	__u64 lost = store_sample(ctx, space, in_kernel);

	if (lost == STORED)
		return 0;
	counted->overflows++;
	record->key.flags |= SAMPLE_OVERFLOWED;
	if (!send_sample(ctx, space, in_kernel))
		counted->lost[lost == LOST_STACKS_FULL ? LOST_STACKS_FULL : LOST_COUNTS_FULL]++;
	return 0;
}

static __always_inline int sample(struct bpf_perf_event_data *ctx, bool can_walk)
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	__u32 pid = current_process_id(task);

	if (!pid && (!sees_whole_host() || config.user_only ||
		     is_idling(task, saved_stack_pointer(&ctx->registers))))
		return 0;
	if (!is_target(task, pid))
		return 0;

	__u64 now_ns = bpf_ktime_get_ns();
	struct sample_counters *counted = array_at(&counters, 0);
	struct workspace *space = array_at(&workspaces, 0);

	if (!counted || !space)
		return 0;
	struct sample_record *record = &space->record;

	__builtin_memset(&record->key, 0, sizeof(record->key));
	record->header.time_ns = now_ns;
	record->user_frame_count = 0;
	space->interpreted.frame_count = 0;
	describe_owner(&record->key.owner, task, pid);
	take_user_stack(space, task, can_walk);
	if (config.user_only && record->key.end == END_NO_USER_STACK) {
		counted->left_out++;
		return 0;
	}
	deliver(ctx, !config.user_only && !is_user_mode(&ctx->registers));

	__u64 spent_ns = bpf_ktime_get_ns() - now_ns;

	counted->passed++;
	counted->busy_ns += spent_ns;
	charge_time(space, now_ns, spent_ns);
	return 0;
}

// One of these two is loaded. A kernel without bpf_loop refuses a program that names it at all.

SEC("perf_event")
int sample_and_walk(struct bpf_perf_event_data *ctx)
{
	return sample(ctx, true);
}

SEC("perf_event")
int sample_plain(struct bpf_perf_event_data *ctx)
{
	return sample(ctx, false);
}
