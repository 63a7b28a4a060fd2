// Samples the page faults that make memory resident, and reports the system calls that give it
// back.

#include <asm/unistd.h>
#include <linux/mman.h>

#include "bpf/source/blocks.h"
#include "bpf/source/memory/resident.h"

// Memory that is touched and given back again and again stays at its addresses, while a leak moves
// on. So sites are ranges of addresses, and a leak is not thinned for the sake of the other.
#define SITE_SHIFT 21
#define ADVICE_DONT_NEED_LOCKED 24

const volatile __u32 page_shift = 12;

volatile bool is_stopped = false;
__u64 samples_sent = 0;

// A thread's counts at the start of its fault. Threads share slots, which is rarely felt.
struct fault_start {
	struct resident counts;
	__u64 thread;
};

#define FAULT_SLOTS 4096
DEFINE_MAP(fault_starts, BPF_MAP_TYPE_ARRAY, __u32, struct fault_start, FAULT_SLOTS, 0);

// Hashes of the latest ranges that were reported as freed.
#define FREED_SLOTS 64
DEFINE_MAP(freed_ranges, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, __u64, FREED_SLOTS, 0);

static __always_inline __u64 whole_pages(__u64 bytes)
{
	return (bytes + (1ULL << page_shift) - 1) >> page_shift << page_shift;
}

static __always_inline void take_pages(struct program program, struct event *event, __u64 start,
				       __u64 extent, __u64 resident_bytes)
{
	event->choice = choose_event(mix(event->pid, start >> SITE_SHIFT), event->weight);
	event->weight = event->choice.amount;
	if (!event->weight)
		return;
	__sync_fetch_and_add(&samples_sent, 1);
	send_block(event, program, start, extent, resident_bytes);
}

SEC("perf_event")
int begin_fault(void *ctx __attribute__((unused)))
{
	__u32 thread = bpf_get_current_pid_tgid();
	struct fault_start *start = array_at(&fault_starts, thread % FAULT_SLOTS);

	if (start && current_target()) {
		start->thread = thread;
		read_resident(&start->counts);
	}
	return 0;
}

// Gives the kind in the upper half, and the pages in the lower. Global, so that the verifier checks
// it once.
__noinline __u64 measure_fault(__u32 is_major)
{
	__u32 thread = bpf_get_current_pid_tgid();
	struct fault_start *start = array_at(&fault_starts, thread % FAULT_SLOTS);
	struct resident after;

	if (!start || start->thread != thread)
		return 1;
	read_resident(&after);
	struct growth growth =
		find_growth(&start->counts, &after, is_major, 1U << (page_shift - 3));

	return (__u64)growth.kind << 32 | growth.pages;
}

static __always_inline void end_fault(struct bpf_perf_event_data *ctx, struct program program,
				      bool is_major)
{
	struct event event = { .pid = current_target() };
	const struct fault_start *start =
		array_at(&fault_starts, (__u32)bpf_get_current_pid_tgid() % FAULT_SLOTS);
	__u64 growth = event.pid ? measure_fault(is_major) : 0;

	if (!start || !(__u32)growth)
		return;
	event.detail = growth >> 32;
	event.weight = (__u64)(__u32)growth << page_shift;
	// Which pages were mapped around one of a file is not known, so it stands for them.
	__u64 extent = event.detail == PAGES_ANONYMOUS || event.detail == PAGES_HUGETLB
			       ? event.weight
			       : 1ULL << page_shift;

	take_pages(program, &event, ctx->address & -extent, extent,
		   resident_pages(&start->counts) << page_shift);
}

static __always_inline void end_minor_fault(struct bpf_perf_event_data *ctx, struct program program)
{
	end_fault(ctx, program, false);
}

static __always_inline void end_major_fault(struct bpf_perf_event_data *ctx, struct program program)
{
	end_fault(ctx, program, true);
}

static __always_inline void report_freed(__u32 pid, __u64 start, __u64 bytes)
{
	__u64 hash = mix(mix(mix_pair(pid, start), bytes), *(volatile __u64 *)&samples_sent);
	__u64 *last = array_at(&freed_ranges, hash % FREED_SLOTS);

	// Nothing in the range can have been sampled since it was last reported.
	if (!last || *last == hash)
		return;
	*last = hash;
	send_block_change(pid, BLOCKS_FREED, start, whole_pages(bytes), 0);
}

static __always_inline bool gives_back(__u64 advice)
{
	return advice == MADV_DONTNEED || advice == MADV_FREE || advice == MADV_REMOVE ||
	       advice == ADVICE_DONT_NEED_LOCKED;
}

// Once such a call has returned, another thread may already have the addresses.
SEC("raw_tracepoint/sys_enter")
int enter_call(struct bpf_raw_tracepoint_args *ctx)
{
	__u64 number = ctx->args[1];

	if (number != __NR_munmap && number != __NR_madvise && number != __NR_mmap &&
	    number != __NR_brk && number != __NR_exit_group)
		return 0;
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	__u32 pid = current_process_id(task);
	struct system_call call;

	if (!pid || is_stopped || !is_target(task, pid))
		return 0;
	read_system_call(&call, (void *)ctx->args[0]);
	if (!call.is_native)
		return 0;
	if (number == __NR_exit_group) {
		struct resident counts;

		read_resident(&counts);
		send_block_change(pid, PROCESS_EXITING, 0, 0,
				  resident_pages(&counts) << page_shift);
	} else if (number == __NR_brk) {
		__u64 end = whole_pages(call.arguments[0]);
		__u64 old_end = BPF_CORE_READ(task, mm, brk);

		if (call.arguments[0] >= BPF_CORE_READ(task, mm, start_brk) && end < old_end)
			report_freed(pid, end, old_end - end);
	} else if (number == __NR_munmap ||
		   (number == __NR_madvise && gives_back(call.arguments[2])) ||
		   (number == __NR_mmap && (call.arguments[3] & MAP_FIXED))) {
		report_freed(pid, call.arguments[0], call.arguments[1]);
	}
	return 0;
}

static __always_inline void report_remapped(__u32 pid, const struct system_call *call)
{
	__u64 start = call->arguments[0];
	__u64 old_bytes = whole_pages(call->arguments[1]);
	__u64 new_bytes = whole_pages(call->arguments[2]);

	if (new_bytes < old_bytes)
		report_freed(pid, start + new_bytes, old_bytes - new_bytes);
	if (call->result == start)
		return;
	__sync_fetch_and_add(&samples_sent, 1);
	send_block_change(pid, BLOCKS_MOVED, start, old_bytes < new_bytes ? old_bytes : new_bytes,
			  call->result);
}

static __always_inline void leave_call(struct bpf_raw_tracepoint_args *ctx, struct program program)
{
	// Both calls give the address of a page.
	if ((__s64)ctx->args[1] <= 0 || ctx->args[1] % 4096 || is_stopped)
		return;
	__s32 number = system_call_number((void *)ctx->args[0]);
	struct event event = { .pid = number == __NR_mremap || number == __NR_mmap
					      ? current_target()
					      : 0 };
	struct system_call call;

	if (!event.pid)
		return;
	read_system_call(&call, (void *)ctx->args[0]);
	if (call.is_native && number == __NR_mremap)
		report_remapped(event.pid, &call);
	__u64 flags = call.arguments[3];

	// The kernel fills such a mapping without faults, unless it may not be accessed.
	if (!call.is_native || number != __NR_mmap || !(flags & (MAP_POPULATE | MAP_LOCKED)) ||
	    !(call.arguments[2] & (flags & MAP_ANONYMOUS ? PROT_WRITE : PROT_READ)))
		return;
	event.detail = flags & MAP_HUGETLB	  ? PAGES_HUGETLB
		       : !(flags & MAP_ANONYMOUS) ? PAGES_FILE
		       : flags & MAP_SHARED	  ? PAGES_SHARED
						  : PAGES_ANONYMOUS;
	event.weight = whole_pages(call.arguments[1]);
	take_pages(program, &event, call.result, event.weight, 0);
}

DEFINE_PROGRAMS("perf_event", minor, struct bpf_perf_event_data, end_minor_fault, 0)
DEFINE_PROGRAMS("perf_event", major, struct bpf_perf_event_data, end_major_fault, 0)
DEFINE_PROGRAMS("raw_tracepoint/sys_exit", leave, struct bpf_raw_tracepoint_args, leave_call, 0)
