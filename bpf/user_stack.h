// Taking the current task's user stack into the workspace, within a budget of time.
#pragma once

#include "bpf/arch.h"
#include "bpf/runtimes.h"
#include "bpf/uprobes.h"
#include "bpf/walk.h"

// Sampling may take a quarter of a CPU's time, and more only for a short burst.
#define TIME_BUDGET_RATIO 4
#define TIME_BURST_NS 50000000

static __always_inline bool within_time_budget(const struct workspace *space, __u64 now_ns)
{
	return space->busy_until_ns < now_ns + TIME_BURST_NS;
}

// Returns the time since `start_ns`.
static __always_inline __u64 charge_time(struct workspace *space, __u64 start_ns)
{
	__u64 spent_ns = bpf_ktime_get_ns() - start_ns;
	__u64 charged_ns = spent_ns * TIME_BUDGET_RATIO;

	if (space->busy_until_ns < start_ns)
		space->busy_until_ns = start_ns;
	// A virtual CPU can be stopped for long in the middle of a run. That is no work of ours.
	space->busy_until_ns += charged_ns < TIME_BURST_NS / 8 ? charged_ns : TIME_BURST_NS / 8;
	return spent_ns;
}

// Where the kernel saved the registers of the task's user mode. `typed` is the task, if the
// verifier knows it as one; else null, for the current task.
static __always_inline void *user_registers_address(struct task_struct *task,
						    struct task_struct *typed)
{
	if (config.has_task_pt_regs)
		return (void *)bpf_task_pt_regs(typed ?: bpf_get_current_task_btf());
	return BPF_CORE_READ(task, stack) + config.kernel_stack_bytes -
	       bpf_core_type_size(struct pt_regs);
}

// Returns END_COMPLETE if there is a stack to walk.
static __always_inline enum stack_end read_user_registers(struct task_struct *task, void *address,
							  struct saved_registers *saved)
{
	if (!BPF_CORE_READ(task, mm) ||
	    (BPF_CORE_READ(task, flags) & (TASK_IS_KERNEL_THREAD | TASK_IS_IO_WORKER)) ||
	    BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
		return END_NO_USER_STACK;
	bpf_probe_read_kernel(saved, sizeof(*saved), address);
	// Workers that the kernel runs inside a process have never been in user mode.
	if (!saved_pc(saved) && !saved_stack_pointer(saved))
		return END_NO_USER_STACK;
	return can_be_walked(saved) ? END_COMPLETE : END_UNSUPPORTED_ABI;
}

// Fills in the record's registers and what it says of the address space.
static __always_inline enum stack_end read_user_state(struct workspace *space,
						      struct task_struct *task)
{
	struct saved_registers *saved = (void *)space->saved_registers;
	struct sample_record *record = &space->record;
	enum stack_end end = read_user_registers(task, user_registers_address(task, NULL), saved);

	if (end == END_NO_USER_STACK)
		return end;
	struct mm_struct *mm = BPF_CORE_READ(task, mm);

	unpack_registers(&record->registers, saved);
	if (config.unwind_mode != UNWIND_FP && end == END_COMPLETE) {
		end = see_through_probes(space, task);
		leave_32_bit_system_call(&record->registers);
	}
	record->registers.pc -= space->is_after_call;
	record->exec_vm = BPF_CORE_READ(mm, exec_vm);
	describe_memory(&record->key.owner, mm);
	return end;
}

static __always_inline void begin_sample(struct workspace *space, struct task_struct *task,
					 __u32 pid, __u64 now_ns)
{
	struct sample_record *record = &space->record;

	__builtin_memset(&record->key, 0, sizeof(record->key));
	record->key.source = config.source;
	record->header.time_ns = now_ns;
	record->user_frame_count = 0;
	space->interpreted.frame_count = 0;
	describe_owner(&record->key.owner, task, pid, true);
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
					    struct program program, bool is_leaf_enough)
{
	struct sample_record *record = &space->record;
	enum stack_end end = read_user_state(space, task);

	record->key.end = end;
	if (end == END_NO_USER_STACK)
		return;
	bool has_table = open_table(space);
	bool has_runtime = open_runtime(space);

	if (!has_table)
		record->key.flags |= SAMPLE_WANTS_TABLE;
	if (end != END_COMPLETE)
		cut_stack(record, end);
	else if (is_leaf_enough || !within_time_budget(space, record->header.time_ns))
		cut_stack(record, END_TIME_BUDGET);
	else if (config.unwind_mode == UNWIND_FP)
		record->key.flags |= SAMPLE_FRAME_POINTERS;
	else if (program.kind != COPIES && has_table)
		walk_stack(space, program.kind);
	else
		record->key.flags |= SAMPLE_UNFINISHED;
	if (record->key.flags & SAMPLE_UNFINISHED)
		space->thread_pointer = thread_pointer(task);
	if (has_runtime && end == END_COMPLETE && record->key.end != END_TIME_BUDGET)
		take_runtime_frames(space, program);
}
