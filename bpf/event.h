// Taking the sample of an event that the thinning has chosen, in the task that it happened to.
#pragma once

#include "bpf/filter.h"
#include "bpf/labels.h"
#include "bpf/thinning.h"
#include "bpf/user_stack.h"

// The current task's process, if its events count. Otherwise 0.
static __always_inline __u32 current_target(void)
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	__u32 pid = current_process_id(task);

	return pid && is_target(task, pid) && is_target_cpu(bpf_get_smp_processor_id()) ? pid : 0;
}

// What a source says of a sample, besides its task and stack.
struct event {
	struct choice choice;
	__u32 pid;
	__u32 scale;
	__u64 weight;
	__u32 detail;
	bool is_after_call;
};

// Puts the sample into the workspace, or gives null. The caller delivers it, and calls end_event().
static __always_inline struct workspace *begin_event(const struct event *event,
						     struct program program)
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	struct sample_counters *counted = cpu_counters();
	struct workspace *space = array_at(&workspaces, 0);

	if (!counted || !space)
		return NULL;
	if (read_sequence(counted) % 2) {
		counted->passed++;
		count_lost(counted, LOST_INTERRUPTED, 1, event->scale, event->weight);
		return NULL;
	}
	begin_sample(space, task, event->pid, begin_run(counted));
	space->record.key.scale = event->scale;
	space->record.key.detail = event->detail;
	space->record.weight = event->weight;
	space->is_after_call = event->is_after_call;
	take_user_stack(space, task, program, false);
	if (config.user_only && space->record.key.end == END_NO_USER_STACK) {
		counted->left_out++;
		end_run(counted);
		return NULL;
	}
	take_labels();
	return space;
}

// Global, so that the verifier checks it once.
__noinline int end_event(__u32 site, __u32 is_thinned, __u32 is_in_ring)
{
	struct sample_counters *counted = cpu_counters();
	const struct workspace *space = array_at(&workspaces, 0);

	if (!counted || !space)
		return 0;
	__u64 start_ns = space->record.header.time_ns;
	__u64 spent_ns = bpf_ktime_get_ns() - start_ns;

	is_in_ring |= space->record.key.flags & (SAMPLE_UNFINISHED | SAMPLE_OVERFLOWED);
	counted->passed++;
	counted->thinned += is_thinned;
	counted->busy_ns += spent_ns;
	charge_site(site, start_ns, spent_ns + (is_in_ring ? RING_SAMPLE_NS : 0));
	end_run(counted);
	return 0;
}
