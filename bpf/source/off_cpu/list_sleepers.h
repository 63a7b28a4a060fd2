// Lists the threads that are off the CPU when a capture starts, those that are in long waits
// meanwhile, and those that still are at its end. The kernel may show a task twice.
#pragma once

#include "bpf/source/off_cpu/sleepers.h"

struct listing_space {
	struct saved_registers saved;
	struct sleeper_record record;
};

DEFINE_MAP(listing_space, BPF_MAP_TYPE_ARRAY, __u32, struct listing_space, 1, 0);

// Once this is set, a listing before the stop gives each wait in a system call that is older.
volatile __u64 off_cpu_long_before_ns = 0;
// While this is set, a listing gives every wait, up to that time.
volatile __u64 off_cpu_cut_ns = 0;

static __always_inline struct sleeper *find_long_wait(__u32 key)
{
	struct sleeper *sleeper = bpf_map_lookup_elem(&sleepers, &key);

	if (!sleeper || sleeper->since_ns - 1 >= off_cpu_long_before_ns || !sleeper->is_in_call ||
	    !sleeper->wait_id || sleeper->listed_id == sleeper->wait_id)
		return NULL;
	sleeper->listed_id = sleeper->wait_id;
	return sleeper;
}

// Those that have not been seen to stop begin their wait with the capture.
static __always_inline struct sleeper *enrol(struct task_struct *task, __u32 key,
					     struct saved_registers *saved)
{
	__u32 state = state_of(task);
	__u32 pid = process_id(task);

	if (!pid || (state & STATE_DEAD) || task->start_time > off_cpu_start_ns ||
	    !is_target(task, pid) || !counts_as_waiting(task, state))
		return NULL;
	struct sleeper *sleeper = bpf_map_lookup_elem(&sleepers, &key);

	if (!sleeper && (sleeper = find_sleeper(key))) {
		begin_wait(sleeper, task, state, off_cpu_start_ns, saved);
		sleeper->weight = 1;
	}
	return sleeper && sleeper->since_ns == off_cpu_start_ns ? sleeper : NULL;
}

static __always_inline void describe_user_state(struct sleeper_record *record,
						struct task_struct *task,
						struct saved_registers *saved)
{
	record->end = read_user_registers(task, user_registers_address(task, task), saved);
	if (record->end == END_NO_USER_STACK)
		return;
	unpack_registers(&record->registers, saved);
	describe_memory(&record->wait.owner, BPF_CORE_READ(task, mm));
	record->exec_vm = BPF_CORE_READ(task, mm, exec_vm);
	record->mount_namespace = mount_namespace_of(task);
	record->thread_pointer = thread_pointer(task);
}

SEC("iter/task")
int list_sleepers(struct bpf_iter__task *ctx)
{
	struct listing_space *space = array_at(&listing_space, 0);
	struct task_struct *task = ctx->task;

	if (!space || !task || BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu))
		return 0;
	struct sleeper_record *record = &space->record;
	struct saved_registers *saved = &space->saved;
	__u32 key = task->pid;
	__u64 end_ns = off_cpu_stop_ns ?: off_cpu_cut_ns;
	struct sleeper *sleeper = end_ns		   ? bpf_map_lookup_elem(&sleepers, &key)
				  : off_cpu_long_before_ns ? find_long_wait(key)
							   : enrol(task, key, saved);

	if (!sleeper)
		return 0;
	struct wait_record *wait = &record->wait;
	__u64 since_ns = *(volatile __u64 *)&sleeper->since_ns;

	wait->since_ns = since_ns;
	wait->count = !since_ns ? 0 : sleeper->is_in_call ? 1 : sleeper->weight;
	if (!wait->count && !sleeper->pending_id)
		return 0;
	wait->until_ns = since_ns + length_until(since_ns, end_ns);
	wait->total_ns = wait->count * (wait->until_ns - since_ns);
	wait->goes_on = true;
	describe_wait(wait, sleeper, task);
	if (!wait->count)
		wait->wait_id = sleeper->pending_id;
	record->key = key;
	// At the start, those in a system call can be left until it returns.
	record->lacks_stack = off_cpu_stop_ns
				      ? wait->wait_id && (sleeper->is_in_call || !wait->count)
				      : !sleeper->is_in_call;
	describe_user_state(record, task, saved);
	bpf_seq_write(ctx->meta->seq, record, sizeof(*record));
	return 0;
}
