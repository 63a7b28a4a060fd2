#include "sampler/drain.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/buffer.h"
#include "base/hashmap.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "include/labels.h"

#define BATCH_ENTRIES 1024

// The entries taken out of a hash map.
struct entries {
	struct buffer keys;
	struct buffer values;
	size_t count;
};

struct drain {
	const struct map_set *set;
	struct entries counts;
	struct entries chunks;
	struct hashmap chunk_by_key;
	struct hashmap trace_by_id;
	int trace_error; // of the last look-up that failed
};

static int take_entries(const struct bpf_map *map, struct entries *entries, struct error *err)
{
	size_t key_size = bpf_map__key_size(map);
	size_t value_size = bpf_map__value_size(map);
	__u32 position = 0;

	for (int ret = 0; ret != -ENOENT;) {
		__u32 count = BATCH_ENTRIES;

		ret = bpf_map_lookup_and_delete_batch(
			bpf_map__fd(map), &position, &position,
			VEC_GROW(&entries->keys, count * key_size),
			VEC_GROW(&entries->values, count * value_size), &count, NULL);
		if (ret && ret != -ENOENT)
			return error_set(err, ret, "drain the BPF map %s", bpf_map__name(map));
		entries->count += count;
		entries->keys.count = entries->count * key_size;
		entries->values.count = entries->count * value_size;
	}
	return 0;
}

// The frames end with a zero.
static const __u64 *take_trace(struct drain *drain, __u32 id)
{
	__u64 *frames = hashmap_get(&drain->trace_by_id, id);
	int fd = bpf_map__fd(drain->set->traces);

	if (!frames) {
		frames = mem_alloc(MAX_KERNEL_FRAMES + 1, sizeof(*frames));
		drain->trace_error = bpf_map_lookup_elem(fd, &id, frames) ?: drain->trace_error;
		bpf_map_delete_elem(fd, &id);
		hashmap_put(&drain->trace_by_id, id, frames);
	}
	return frames;
}

static struct frames read_stack(struct drain *drain, __u64 stack, __u64 *frames, size_t capacity)
{
	size_t count = 0;

	if (stack & STACK_IS_TRACE) {
		const __u64 *trace = take_trace(drain, (__u32)(stack >> 1));

		for (; trace[count]; count++)
			frames[count] = trace[count];
		return (struct frames){ frames, count };
	}
	for (const struct chunk *chunk; (chunk = hashmap_get(&drain->chunk_by_key, stack));) {
		if (!chunk->frame_count || chunk->frame_count > MIN(CHUNK_FRAMES, capacity - count))
			break;
		memcpy(frames + count, chunk->frames, chunk->frame_count * sizeof(*frames));
		count += chunk->frame_count;
		stack = chunk->parent;
	}
	return (struct frames){ frames, count };
}

static void deliver_counts(struct drain *drain, struct sample_sink sink)
{
	const __u64 *chunk_keys = (const void *)drain->chunks.keys.items;
	struct chunk *chunks = (void *)drain->chunks.values.items;
	const struct count_key *keys = (const void *)drain->counts.keys.items;
	const struct count_value *values = (const void *)drain->counts.values.items;
	__u64 kernel[MAX_KERNEL_FRAMES];
	__u64 user[MAX_USER_FRAMES];
	__u64 interpreted[MAX_INTERPRETED_FRAMES];
	__u64 labels[MAX_LABEL_SLOTS * CHUNK_FRAMES];

	for (size_t i = 0; i < drain->chunks.count; i++)
		hashmap_put(&drain->chunk_by_key, chunk_keys[i], &chunks[i]);
	for (size_t i = 0; i < drain->counts.count; i++) {
		struct sample sample = sample_of_count(&keys[i], values[i]);

		sample.times_ns = time_log_find(drain->set->times, &values[i]);
		sample.user = read_stack(drain, keys[i].user_stack, user, ARRAY_LEN(user));
		sample.kernel = read_stack(drain, keys[i].kernel_stack, kernel, ARRAY_LEN(kernel));
		sample.interpreted = read_stack(drain, keys[i].interpreted_stack, interpreted,
						ARRAY_LEN(interpreted));
		sample.label_words = read_stack(drain, keys[i].labels, labels, ARRAY_LEN(labels));
		sink.take(sink.context, &sample);
	}
}

static void clear_traces(const struct bpf_map *traces)
{
	for (__u32 id = 0; id < round_up_pow2(bpf_map__max_entries(traces)); id++)
		bpf_map_delete_elem(bpf_map__fd(traces), &id);
}

static void drain_free(struct drain *drain)
{
	HASHMAP_FOREACH(entry, &drain->trace_by_id)
		free(entry->value);
	hashmap_free(&drain->trace_by_id);
	hashmap_free(&drain->chunk_by_key);
	VEC_FREE(&drain->counts.keys);
	VEC_FREE(&drain->counts.values);
	VEC_FREE(&drain->chunks.keys);
	VEC_FREE(&drain->chunks.values);
}

int drain_map_set(const struct map_set *set, bool had_overflow, struct sample_sink sink,
		  struct error *err)
{
	AUTO(drain_free) struct drain drain = { .set = set };
	int ret = take_entries(set->counts, &drain.counts, err);

	if (ret || (!drain.counts.count && !had_overflow))
		return ret;
	ret = take_entries(set->chunks, &drain.chunks, err);
	if (ret)
		return ret;
	deliver_counts(&drain, sink);
	if (had_overflow)
		clear_traces(set->traces);
	return drain.trace_error
		       ? error_set(err, drain.trace_error, "read a stack from the BPF map %s",
				   bpf_map__name(set->traces))
		       : 0;
}
