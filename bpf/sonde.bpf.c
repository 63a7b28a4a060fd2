// The program that runs at each timer tick: filter, take the stacks, then count or send them.
// The others come with the headers.

#include "bpf/filter.h"
#include "bpf/list_sleepers.h"
#include "bpf/off_cpu.h"
#include "bpf/user_stack.h"

// The helpers that read memory and stacks are offered only under this licence.
char LICENSE[] SEC("license") = "GPL";

// The idle task is idle on its own stack. On another, it is serving a softirq.
static __always_inline bool is_idling(struct task_struct *task, __u64 sp)
{
	return sp - (__u64)BPF_CORE_READ(task, stack) < 2 * config.kernel_stack_bytes;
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
	if (send_sample(ctx, space, in_kernel))
		return 0;
	if (lost == LOST_STACKS_FULL)
		count_lost(counted, LOST_STACKS_FULL, 1, config.period_ns);
	else
		count_lost(counted, LOST_COUNTS_FULL, 1, config.period_ns);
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
	begin_sample(space, task, pid, now_ns);
	take_user_stack(space, task, can_walk, false);
	if (config.user_only && space->record.key.end == END_NO_USER_STACK) {
		counted->left_out++;
		return 0;
	}
	deliver(ctx, !config.user_only && !is_user_mode(&ctx->registers));
	counted->passed++;
	counted->busy_ns += charge_time(space, now_ns);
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
