// Counting a sample in the maps. There are two sets of them: user space drains one while the
// other fills.
#pragma once

#include "bpf/labels.h"
#include "bpf/user_stack.h"

#define DEFINE_MAP_SET(suffix)                                                                     \
	DEFINE_MAP(counts_##suffix, BPF_MAP_TYPE_HASH, struct count_key, struct count_value,       \
		   SIZED_AT_LOAD, 0);                                                              \
	DEFINE_MAP(chunks_##suffix, BPF_MAP_TYPE_HASH, __u64, struct chunk, SIZED_AT_LOAD, 0);     \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_STACK_TRACE);                                            \
		__uint(max_entries, SIZED_AT_LOAD);                                                \
		__uint(key_size, sizeof(__u32));                                                   \
		__uint(value_size, MAX_KERNEL_FRAMES * sizeof(__u64));                             \
	} traces_##suffix SEC(".maps")

DEFINE_MAP_SET(0);
DEFINE_MAP_SET(1);

DEFINE_MAP(time_log, BPF_MAP_TYPE_ARRAY, __u32, __u64, SIZED_AT_LOAD, BPF_F_MMAPABLE);

#define MAP_OF_SET(name, set) ((set) ? (void *)&name##_1 : (void *)&name##_0)
#define STORED LOST_REASON_COUNT

#define ERROR_FAULT (-14)
#define ERROR_EXISTS (-17)

// The functions below find frames by their index in the workspace, seen as an array of words.
#define WORD_OF(member) (offsetof(struct workspace, member) / sizeof(__u64))
#define RECORD_FRAMES WORD_OF(record.frames)
#define INTERPRETED_FRAMES WORD_OF(interpreted.frames)

// Stores `count` of the workspace's frames, from `first`, under the chunk whose key is in the
// workspace's `chunk.parent`, and leaves the new chunk's key there. Returns 0 on success.
__noinline int store_chunk(__u32 set, __u64 first, __u64 count)
{
	struct workspace *space = array_at(&workspaces, 0);

	if (!space || first > sizeof(*space) / sizeof(__u64) - CHUNK_FRAMES)
		return -1;
	const __u64 *frames = (const __u64 *)space + first;
	struct chunk *chunk = &space->chunk;
	__u64 key = mix(config.hash_seed + count, chunk->parent);

	// Past `count` this reads other fields of the workspace, or stale frames, and uses none.
#pragma unroll
	for (__u32 i = 0; i < CHUNK_FRAMES; i++) {
		if (i >= count)
			break;
		chunk->frames[i] = frames[i];
		key = mix(key, frames[i]);
	}
	key = (key & ~STACK_IS_TRACE) ?: 2;
	chunk->frame_count = count;

	void *chunks = MAP_OF_SET(chunks, set);

	if (!bpf_map_lookup_elem(chunks, &key)) {
		int result = (int)bpf_map_update_elem(chunks, &key, chunk, BPF_NOEXIST);

		if (result && result != ERROR_EXISTS)
			return -1;
	}
	chunk->parent = key;
	return 0;
}

// Both functions are global, so that the verifier checks each only once.
__noinline int store_chunks(__u32 set, __u64 first, __u64 count)
{
	for (int i = 0; i < MAX_USER_FRAMES / CHUNK_FRAMES && count; i++) {
		__u64 taken = count < CHUNK_FRAMES ? count : CHUNK_FRAMES;

		count -= taken;
		OPAQUE(count);
		if (store_chunk(set, first + count, taken))
			return -1;
	}
	return 0;
}

static __always_inline bool store_frames(struct workspace *space, __u32 set, __u32 first,
					 __u32 count, __u64 *stack)
{
	space->chunk.parent = 0;
	if (count && store_chunks(set, first, count))
		return false;
	*stack = space->chunk.parent;
	return true;
}

// A stack trace map has one slot for each hash, so a stack whose slot is taken goes into chunks.
static __always_inline bool store_trace(void *ctx, struct workspace *space, __u32 set, __u64 flags,
					__u64 *stack)
{
	int id = (int)bpf_get_stackid(ctx, MAP_OF_SET(traces, set), flags);

	if (id >= 0) {
		*stack = (__u64)id << 1 | STACK_IS_TRACE;
		return true;
	}
	if (id == ERROR_FAULT)
		return true;
	__u32 count = fetch_trace(ctx, &space->record, MAX_USER_FRAMES, flags);

	return store_frames(space, set, RECORD_FRAMES + MAX_USER_FRAMES, count, stack);
}

// Returns the count's id, or less than 0 if there is no room for it.
static __always_inline __s64 add_to_count(__u32 set, const struct sample_record *record,
					  __u64 new_id)
{
	const struct count_key *key = &record->key;
	__u64 now_ns = record->header.time_ns;
	void *counts = MAP_OF_SET(counts, set);
	struct count_value *value = bpf_map_lookup_elem(counts, key);

	if (!value) {
		struct count_value first = { 1, record->weight, now_ns, now_ns, new_id };

		if (!bpf_map_update_elem(counts, key, &first, BPF_NOEXIST))
			return (__s64)new_id;
		// Another CPU may have just added it.
		value = bpf_map_lookup_elem(counts, key);
		if (!value)
			return -1;
	}
	__sync_fetch_and_add(&value->count, 1);
	__sync_fetch_and_add(&value->weight, record->weight);
	value->last_ns = now_ns;
	return (__s64)value->id;
}

// Global, so that the verifier checks it once. Returns whether there was room.
__noinline int count_sample(__u32 set)
{
	struct sample_counters *counted = cpu_counters();
	const struct workspace *space = array_at(&workspaces, 0);

	if (!counted || !space)
		return 0;
	__u32 index = (config.first_counters + bpf_get_smp_processor_id()) * config.log_entries +
		      (counted->logged & (config.log_entries - 1));
	__s64 id = add_to_count(set, &space->record, index);
	__u64 *entry = config.log_entries && id >= 0 ? array_at(&time_log, index) : NULL;

	if (entry) {
		*entry = log_entry(space->record.header.time_ns, set, id);
		__sync_fetch_and_add(&counted->logged, 1);
	}
	return id >= 0;
}

// Returns STORED, or an enum lost_reason.
static __always_inline __u32 store_sample(void *ctx, struct workspace *space,
					  const struct sample_counters *counted, bool in_kernel)
{
	struct sample_record *record = &space->record;
	struct count_key *key = &record->key;
	__u32 set = read_sequence(counted) >= SEQUENCE_SECOND_SET;
	bool stored;

	if (key->flags & SAMPLE_FRAME_POINTERS)
		stored = store_trace(ctx, space, set, BPF_F_USER_STACK, &key->user_stack);
	else
		stored = store_frames(space, set, RECORD_FRAMES, record->user_frame_count,
				      &key->user_stack);
	if (!stored ||
	    !store_frames(space, set, INTERPRETED_FRAMES, space->interpreted.frame_count,
			  &key->interpreted_stack) ||
	    !store_frames(space, set, WORD_OF(labels.slots), space->labels.count * CHUNK_FRAMES,
			  &key->labels) ||
	    (in_kernel && !store_trace(ctx, space, set, 0, &key->kernel_stack)))
		return LOST_STACKS_FULL;
	if (!config.keep_threads)
		key->owner.tid = 0;
	return count_sample(set) ? STORED : LOST_COUNTS_FULL;
}

// Hands the workspace's sample to user space: through the ring if that has work to do on it, and
// otherwise in the maps. Each stands in for the other when it is full.
static __always_inline void store_or_send(void *ctx, bool in_kernel)
{
	struct sample_counters *counted = cpu_counters();
	struct workspace *space = array_at(&workspaces, 0);

	if (!counted || !space)
		return;
	struct sample_record *record = &space->record;

	if (record->key.flags & (SAMPLE_UNFINISHED | SAMPLE_WANTS_TABLE | SAMPLE_HAS_NEW_CODE)) {
		if (send_labelled_sample(ctx, space, in_kernel))
			return;
		if (record->key.flags & SAMPLE_UNFINISHED)
			cut_stack(record, END_COPY_BUDGET);
	}
	__u64 lost = store_sample(ctx, space, counted, in_kernel);

	if (lost == STORED)
		return;
	counted->overflows++;
	record->key.flags |= SAMPLE_OVERFLOWED;
	if (send_labelled_sample(ctx, space, in_kernel))
		return;
	if (lost == LOST_STACKS_FULL)
		count_lost(counted, LOST_STACKS_FULL, 1, record->key.scale, record->weight);
	else
		count_lost(counted, LOST_COUNTS_FULL, 1, record->key.scale, record->weight);
}
