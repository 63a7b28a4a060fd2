// Samples calls of the allocator: those that the preloaded library has chosen, or else by probes on
// the allocator's own functions.

#include "bpf/source/blocks.h"
#include "source/alloc/records.h"

// A result of 0 would hide the hit from every other tool that watches it through perf.
#define PASS_ON 1
// No larger request succeeds.
#define MAX_SIZE_BITS 44

static __always_inline void take_note(struct saved_registers *ctx, struct program program)
{
	const __u64 arguments[] = FUNCTION_ARGUMENTS(ctx);
	__u32 note = (__u8)arguments[0];
	struct sample_counters *counted = cpu_counters();
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	struct event event = { .pid = current_process_id(task) };

	if (!event.pid || !counted || !is_target(task, event.pid))
		return;
	if (note == NOTE_FREED)
		send_block_change(event.pid, BLOCKS_FREED, arguments[1], 1, 0);
	if (note == NOTE_LOADED)
		send_block_change(event.pid, LIBRARY_LOADED, 0, 0, arguments[1]);
	// The arguments are the target's word.
	if (note > NOTE_UNTRACKED || !arguments[2] ||
	    (arguments[2] | arguments[3]) >> MAX_SIZE_BITS ||
	    !is_target_cpu(bpf_get_smp_processor_id()))
		return;
	event.choice = choose_event(event.pid, 1);
	event.choice.is_thinned |= !!(arguments[0] & NOTE_THINNED);
	event.weight = arguments[3] * event.choice.amount;
	event.scale = event.weight / arguments[2];
	if (event.weight && note == NOTE_ALLOCATED) {
		send_block(&event, program, arguments[1], 1, arguments[2]);
	} else if (event.weight) {
		counted->passed++;
		count_lost(counted, LOST_BLOCKS_FULL, 1, event.scale, event.weight);
	}
}

SEC("raw_tracepoint/sched_process_exec")
int report_program(void *ctx __attribute__((unused)))
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	__u32 pid = current_process_id(task);

	if (pid && is_target(task, pid))
		send_block_change(pid, PROGRAM_STARTED, 0, 0, 0);
	return 0;
}

DEFINE_PROGRAMS("uprobe", note, struct saved_registers, take_note, PASS_ON)

// While all of the probes on the allocator are set.
volatile bool is_running = false;

// A call of the allocator that has not returned.
struct open_call {
	__u64 return_sp;
	__u64 bytes;
	__u64 result_address; // where posix_memalign() leaves the block
};

// By the kernel's id of the thread.
DEFINE_MAP(open_calls, BPF_MAP_TYPE_HASH, __u32, struct open_call, 4096, 0);
// A set of hashes of a process and a sampled block.
DEFINE_MAP(sampled_blocks, BPF_MAP_TYPE_HASH, __u64, __u8, 131072, 0);

static __always_inline int begin_call(struct saved_registers *ctx, __u64 bytes,
				      __u64 result_address)
{
	__u32 thread = bpf_get_current_pid_tgid();
	const struct open_call *outer = bpf_map_lookup_elem(&open_calls, &thread);
	const struct open_call call = { saved_stack_pointer(ctx) + RETURN_POPS_BYTES, bytes,
					result_address };
	struct sample_counters *counted = cpu_counters();

	// An allocator's functions call each other. One that is far out was left by an exception.
	if (!is_running || (outer && outer->return_sp - call.return_sp < 4096) || !current_target())
		return PASS_ON;
	if (bpf_map_update_elem(&open_calls, &thread, &call, BPF_ANY) && counted) {
		counted->passed++;
		count_lost(counted, LOST_THREADS_FULL, 1, 1, bytes);
	}
	return PASS_ON;
}

static __always_inline int forget_block(__u64 address)
{
	__u32 pid = current_process_id((struct task_struct *)bpf_get_current_task());
	__u64 key = mix_pair(pid, address);

	if (is_running && bpf_map_lookup_elem(&sampled_blocks, &key) &&
	    !bpf_map_delete_elem(&sampled_blocks, &key))
		send_block_change(pid, BLOCKS_FREED, address, 1, 0);
	return PASS_ON;
}

#define DEFINE_PROBE(name, body)                                                                   \
	SEC("uprobe") int name(struct saved_registers *ctx)                                        \
	{                                                                                          \
		const __u64 arguments[] = FUNCTION_ARGUMENTS(ctx);                                 \
                                                                                                   \
		return body;                                                                       \
	}

DEFINE_PROBE(probe_malloc, begin_call(ctx, arguments[0], 0))
DEFINE_PROBE(probe_calloc, begin_call(ctx, arguments[0] * arguments[1], 0))
DEFINE_PROBE(probe_memalign, begin_call(ctx, arguments[1], 0))
DEFINE_PROBE(probe_posix_memalign, begin_call(ctx, arguments[2], arguments[0]))
DEFINE_PROBE(probe_realloc, (forget_block(arguments[0]), begin_call(ctx, arguments[1], 0)))
DEFINE_PROBE(probe_free, forget_block(arguments[0]))

// An exception cannot get past a probe on a function's return, so C++'s operator is sampled as it
// begins. Which block it gives is then not known.
static __always_inline void begin_new(struct saved_registers *ctx, struct program program)
{
	const __u64 arguments[] = FUNCTION_ARGUMENTS(ctx);
	struct event event = { .pid = is_running ? current_target() : 0, .detail = TAKEN_AT_ENTRY };

	if (!event.pid || !arguments[0] || arguments[0] >> MAX_SIZE_BITS)
		return;
	event.choice = choose_event(event.pid, arguments[0]);
	event.weight = event.choice.amount;
	event.scale = event.weight / arguments[0];
	if (event.weight)
		send_block(&event, program, 0, 0, arguments[0]);
}

DEFINE_PROGRAMS("uprobe", probe_new, struct saved_registers, begin_new, PASS_ON)

static __always_inline void end_call(struct saved_registers *ctx, struct program program)
{
	__u32 thread = bpf_get_current_pid_tgid();
	const struct open_call *found = bpf_map_lookup_elem(&open_calls, &thread);
	struct sample_counters *counted = cpu_counters();

	if (!found || !counted || saved_stack_pointer(ctx) < found->return_sp)
		return;
	const struct open_call call = *found;
	struct event event = { .pid = current_target(), .is_after_call = true };
	__u64 block = FUNCTION_RESULT(ctx);

	bpf_map_delete_elem(&open_calls, &thread);
	if (call.result_address && ((__u32)block || read_user_word(&block, call.result_address)))
		return;
	if (!block || !call.bytes || !event.pid || saved_stack_pointer(ctx) != call.return_sp)
		return;
	event.choice = choose_event(event.pid, call.bytes);
	event.weight = event.choice.amount;
	event.scale = event.weight / call.bytes;
	if (!event.weight)
		return;
	if (!bpf_map_update_elem(&sampled_blocks, &(__u64){ mix_pair(event.pid, block) },
				 &(__u8){ 1 }, BPF_ANY)) {
		send_block(&event, program, block, 1, call.bytes);
		return;
	}
	counted->passed++;
	count_lost(counted, LOST_BLOCKS_FULL, 1, event.scale, event.weight);
}

DEFINE_PROGRAMS("uretprobe", returned, struct saved_registers, end_call, PASS_ON)
