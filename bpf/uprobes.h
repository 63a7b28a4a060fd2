// Seeing through what uprobes, another tracer's or sonde's own, have done to the current thread.
#pragma once

#include "bpf/arch.h"

// The kernel's page in the process has a slot for the trampoline, and then slots in which it runs
// copies of the instructions that breakpoints have replaced.
#define PROBE_PAGE_BYTES 4096
#define MAX_INSTRUCTION_BYTES 16

// Returns the next entry of the kernel's list. Global, so that the verifier checks it once.
__noinline __u64 add_probed_return(__u64 address)
{
	struct workspace *space = array_at(&workspaces, 0);
	const struct return_instance *entry = (void *)address;

	if (!space)
		return 0;
	struct probed_returns *probed = &space->walk.probed;
	__u64 index = probed->count;

	OPAQUE(index);
	if (index >= MAX_PROBED_RETURNS)
		return 0;
	probed->items[index].callers_sp =
		BPF_CORE_READ(entry, stack) +
		(space->record.registers.excess_bits ? sizeof(__u32) : RETURN_POPS_BYTES);
	probed->items[index].return_addr = BPF_CORE_READ(entry, orig_ret_vaddr);
	probed->count = index + 1;
	return (__u64)BPF_CORE_READ(entry, next);
}

// Takes a thread that is in the kernel's page back to its own code. False if that place is unknown.
static __always_inline bool leave_probe_page(struct registers *registers,
					     const struct uprobe_task *state,
					     const struct probed_returns *probed)
{
	const struct probed_return *innermost = &probed->items[0];
	__u64 past_copy = registers->pc - BPF_CORE_READ(state, xol_vaddr);

	if (past_copy <= MAX_INSTRUCTION_BYTES) {
		registers->pc = BPF_CORE_READ(state, vaddr) + past_copy;
		return true;
	}
	// Later in the trampoline, the kernel has taken the call off its list.
	if (!probed->count || registers->pc - probed->trampoline > TRAMPOLINE_BYTES_TO_KERNEL ||
	    innermost->callers_sp - registers->values[REGISTER_SP] > TRAMPOLINE_PUSHES_BYTES)
		return false;
	registers->pc = innermost->return_addr - 1;
	registers->values[REGISTER_SP] = innermost->callers_sp;
	return true;
}

// Returns END_COMPLETE if the walk can start from the record's registers.
__noinline int read_probes(void)
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	struct workspace *space = array_at(&workspaces, 0);

	if (!space || !bpf_core_field_exists(task->utask))
		return END_COMPLETE;
	const struct uprobe_task *state = BPF_CORE_READ(task, utask);
	struct probed_returns *probed = &space->walk.probed;
	__u64 entry = (__u64)BPF_CORE_READ(state, return_instances);

	probed->trampoline = BPF_CORE_READ(task, mm, uprobes_state.xol_area, vaddr);
	probed->count = 0;
	for (int i = 0; i < MAX_PROBED_RETURNS && entry; i++)
		entry = add_probed_return(entry);
	if (!probed->trampoline)
		return END_COMPLETE;
	if (space->record.registers.pc - probed->trampoline >= PROBE_PAGE_BYTES)
		return may_be_leaving_trampoline(&space->record.registers) ? END_RETURN_PROBE
									   : END_COMPLETE;
	return leave_probe_page(&space->record.registers, state, probed) ? END_COMPLETE
									 : END_RETURN_PROBE;
}

// A thread that has never met a probe pays for one read.
static __always_inline enum stack_end see_through_probes(struct workspace *space,
							 struct task_struct *task)
{
	space->walk.probed.trampoline = 0;
	if (!bpf_core_field_exists(task->utask) || !BPF_CORE_READ(task, utask))
		return END_COMPLETE;
	return read_probes() ? END_RETURN_PROBE : END_COMPLETE;
}
