// Sends the samples and the records of source/block_records.h.
#pragma once

#include "bpf/event.h"
#include "source/block_records.h"

// Returns whether user space has it.
static __always_inline bool send_block(const struct event *event, struct program program,
				       __u64 start, __u64 bytes, __u64 note)
{
	struct workspace *space = begin_event(event, program);
	struct sample_counters *counted = cpu_counters();

	if (!space || !counted)
		return false;
	struct sample_record *record = &space->record;

	record->join_id = mix_pair(record->header.time_ns, record->key.owner.tid);
	record->of_source[BLOCK_START] = start;
	record->of_source[BLOCK_BYTES] = bytes;
	record->of_source[BLOCK_NOTE] = note;
	bool is_sent = send_labelled_sample(program.ctx, space, false);

	if (!is_sent)
		count_lost(counted, LOST_RING_FULL, 1, event->scale, event->weight);
	end_event(event->choice.site, event->choice.is_thinned, true);
	return is_sent;
}

// Of the current process. Global, so that the verifier checks it once.
__noinline int send_block_change(__u32 pid, __u32 change, __u64 start, __u64 bytes, __u64 note)
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	struct sample_counters *counted = cpu_counters();
	struct block_record record = {
		make_header(RECORD_OF_SOURCE, bpf_ktime_get_ns()),
		exec_id_of(task, BPF_CORE_READ(task, group_leader), pid),
		pid,
		change,
		start,
		bytes,
		note,
		"",
	};

	bpf_get_current_comm(record.name, sizeof(record.name));
	if (bpf_ringbuf_output(&ring, &record, sizeof(record),
			       wake_if_filling(bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA))) &&
	    counted)
		counted->records_lost++;
	return 0;
}
