// Counts and times system calls. A call is chosen as it begins, and its stack is taken as it
// returns, since it cannot have changed in between.

#include <asm/unistd.h>

#include "bpf/count_event.h"
#include "source/syscalls/records.h"

struct chosen_call {
	struct event event;
	__u64 since_ns;
};

// By the kernel's id of the thread.
DEFINE_MAP(chosen_calls, BPF_MAP_TYPE_HASH, __u32, struct chosen_call, 16384, 0);
// How many of those there are for each remainder of the id. It spares most calls a look-up.
#define CALL_BUCKETS 4096
DEFINE_MAP(chosen_counts, BPF_MAP_TYPE_ARRAY, __u32, __u64, CALL_BUCKETS, 0);

// After these, the stack that made the call is gone. They count at once, with no time.
static __always_inline bool never_returns(__u32 number)
{
	return number == __NR_exit || number == __NR_exit_group || number == __NR_execve ||
	       number == __NR_execveat || number == __NR_rt_sigreturn;
}

static __always_inline void remember_call(__u32 thread, const struct chosen_call *call)
{
	__u64 *count = array_at(&chosen_counts, thread % CALL_BUCKETS);
	struct sample_counters *counted = cpu_counters();

	if (!count || !counted)
		return;
	if (!bpf_map_update_elem(&chosen_calls, &thread, call, BPF_ANY)) {
		__sync_fetch_and_add(count, 1);
		return;
	}
	counted->passed++;
	count_lost(counted, LOST_THREADS_FULL, 1, call->event.scale, 0);
}

static __always_inline void enter_call(struct bpf_raw_tracepoint_args *ctx, struct program program)
{
	__u64 ids = bpf_get_current_pid_tgid();
	__u32 number = ctx->args[1];
	struct choice choice = choose_event(ids >> 32 << 32 | number, 1);

	if (!choice.amount)
		return;
	struct chosen_call call = { .event = { choice, current_target(), .scale = choice.amount } };
	struct system_call saved;

	if (!call.event.pid)
		return;
	read_system_call(&saved, (void *)ctx->args[0]);
	call.event.detail = (number < CALL_INVALID ? number : CALL_INVALID) |
			    (saved.is_native ? 0 : CALL_IS_32_BIT);
	if (never_returns(call.event.detail)) {
		count_event(&call.event, program, false);
		return;
	}
	call.since_ns = bpf_ktime_get_ns();
	remember_call(ids, &call);
}

static __always_inline void leave_call(void *ctx __attribute__((unused)), struct program program)
{
	__u32 thread = bpf_get_current_pid_tgid();
	__u64 *count = array_at(&chosen_counts, thread % CALL_BUCKETS);
	const struct chosen_call *call =
		count && *count ? bpf_map_lookup_elem(&chosen_calls, &thread) : NULL;

	if (!call)
		return;
	struct event event = call->event;

	event.weight = (bpf_ktime_get_ns() - call->since_ns) * event.scale;
	bpf_map_delete_elem(&chosen_calls, &thread);
	__sync_fetch_and_add(count, -1);
	count_event(&event, program, false);
}

// They are attached in this order, so that no call is chosen whose return is missed.
DEFINE_PROGRAMS("raw_tracepoint/sys_exit", leave, void, leave_call, 0)
DEFINE_PROGRAMS("raw_tracepoint/sys_enter", enter, struct bpf_raw_tracepoint_args, enter_call, 0)
