// Counts the hits of one event of perf's: a page fault, a counter's overflow, a tracepoint or a
// probe. User space loads the programs for its kind.

#include "bpf/count_event.h"

static __always_inline void take_hit(struct program program, __u64 events, bool in_kernel)
{
	__u32 pid = current_process_id((struct task_struct *)bpf_get_current_task());
	struct event event = { .choice = choose_event(pid, 1), .pid = pid };

	if (!event.choice.amount)
		return;
	// The idle task has no id, and takes interrupts.
	if (pid ? !current_target()
		: !sees_whole_host() || !is_target((void *)bpf_get_current_task(), 0) ||
			    !is_target_cpu(bpf_get_smp_processor_id()))
		return;
	event.weight = event.choice.amount * events;
	count_event(&event, program, in_kernel);
}

static __always_inline void take_overflow(struct bpf_perf_event_data *ctx, struct program program)
{
	take_hit(program, ctx->sample_period, !is_user_mode(&ctx->registers));
}

static __always_inline void take_tracepoint(void *ctx __attribute__((unused)),
					    struct program program)
{
	take_hit(program, 1, true);
}

static __always_inline void take_probe(void *ctx __attribute__((unused)), struct program program)
{
	take_hit(program, 1, false);
}

DEFINE_PROGRAMS("perf_event", overflow, struct bpf_perf_event_data, take_overflow, 0)
// A result of 0 would hide the hit from every other tool that watches this event through perf.
DEFINE_PROGRAMS("tracepoint", tracepoint, void, take_tracepoint, 1)
DEFINE_PROGRAMS("uprobe", probe, void, take_probe, 1)
