// The program that runs at each timer tick: filter, take the stacks, then count or send them.

#include "bpf/filter.h"
#include "bpf/store.h"
#include "bpf/user_stack.h"

// The idle task is idle on its own stack. On another, it is serving a softirq.
static __always_inline bool is_idling(struct task_struct *task, __u64 sp)
{
	return sp - (__u64)BPF_CORE_READ(task, stack) < 2 * config.kernel_stack_bytes;
}

// Global, so that the verifier checks it once and not for each way in which a stack can have been
// taken.
__noinline int deliver_tick(struct bpf_perf_event_data *ctx, int in_kernel)
{
	take_labels();
	store_or_send(ctx, in_kernel);
	return 0;
}

static __always_inline void take_tick(struct bpf_perf_event_data *ctx, struct program program)
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	__u32 pid = current_process_id(task);

	if (!pid && (!sees_whole_host() || config.user_only ||
		     is_idling(task, saved_stack_pointer(&ctx->registers))))
		return;
	if (!is_target(task, pid))
		return;

	struct sample_counters *counted = cpu_counters();
	struct workspace *space = array_at(&workspaces, 0);

	if (!counted || !space)
		return;
	__u64 now_ns = begin_run(counted);

	begin_sample(space, task, pid, now_ns);
	space->record.weight = config.period_ns;
	take_user_stack(space, task, program, false);
	if (config.user_only && space->record.key.end == END_NO_USER_STACK) {
		counted->left_out++;
	} else {
		deliver_tick(ctx, !config.user_only && !is_user_mode(&ctx->registers));
		counted->passed++;
		counted->busy_ns += charge_time(space, now_ns);
	}
	end_run(counted);
}

DEFINE_PROGRAMS("perf_event", sample, struct bpf_perf_event_data, take_tick, 0)
