// Reads the labels of include/labels.h from the current thread.
#pragma once

#include "bpf/arch.h"
#include "bpf/send.h"

DEFINE_MAP(label_places, BPF_MAP_TYPE_LRU_HASH, __u64, struct label_places, MAX_LABELLED_FAMILIES,
	   0);

// Where Go's code keeps the running goroutine.
#ifdef SONDE_X86_64
#define GOROUTINE_REGISTER 14
#else
#define GOROUTINE_REGISTER 28
#endif
#define GOROUTINE_THREAD_OFFSET 48
#define BUCKET_SLOTS 8
#define LOWEST_USED_HASH 5

struct go_string {
	__u64 address;
	__u64 length;
};

static __always_inline __u64 word_at(__u64 address)
{
	__u64 word;

	read_user_word(&word, address);
	return word;
}

static __always_inline struct label_slot *next_slot(struct workspace *space, __u64 limit)
{
	__u64 index = space->labels.count;

	OPAQUE(index);
	if (index >= limit)
		return NULL;
	__builtin_memset(__builtin_assume_aligned(&space->labels.slots[index], 8), 0,
			 sizeof(struct label_slot));
	return &space->labels.slots[index];
}

static __always_inline bool read_text(char *to, __u8 *length, __u64 room, __u64 address)
{
	struct go_string text;

	if (bpf_probe_read_user(&text, sizeof(text), (void *)address))
		return false;
	__u64 bytes = text.length;

	*length = bytes > room ? room + 1 : bytes;
	bytes = bytes > room ? room : bytes;
	OPAQUE(bytes);
	return bytes <= room && !bpf_probe_read_user(to, bytes, (void *)text.address);
}

// Global, so that the verifier checks it once.
__noinline int add_go_label(__u64 key_address, __u64 value_address)
{
	struct workspace *space = array_at(&workspaces, 0);
	struct label_slot *slot = space ? next_slot(space, MAX_PROGRAM_LABELS) : NULL;

	if (slot && read_text(slot->key, &slot->key_length, LABEL_KEY_BYTES, key_address) &&
	    read_text(slot->value, &slot->value_length, LABEL_VALUE_BYTES, value_address))
		space->labels.count++;
	return 0;
}

// A bucket has 8 hashes, then 8 keys, 8 values and a link.
__noinline int add_go_bucket_slot(__u64 buckets, __u64 index)
{
	__u64 bucket =
		buckets + index / BUCKET_SLOTS * (2 * BUCKET_SLOTS * sizeof(struct go_string) + 16);
	__u64 key = bucket + BUCKET_SLOTS + index % BUCKET_SLOTS * sizeof(struct go_string);

	if ((__u8)word_at(bucket + index % BUCKET_SLOTS) >= LOWEST_USED_HASH)
		add_go_label(key, key + BUCKET_SLOTS * sizeof(struct go_string));
	return 0;
}

// A goroutine points to its thread, whose first word points to a goroutine that points back.
static __always_inline __u64 thread_of_goroutine(__u64 goroutine)
{
	__u64 thread = goroutine ? word_at(goroutine + GOROUTINE_THREAD_OFFSET) : 0;

	return thread && word_at(word_at(thread) + GOROUTINE_THREAD_OFFSET) == thread ? thread : 0;
}

// Returns how many labels the goroutine has.
static __always_inline __u64 add_go_labels(const struct workspace *space,
					   const struct label_places *places, __u64 thread_pointer)
{
	// Assembly and C use the register for other things. x86-64 has a thread-local copy.
	__u64 thread =
		thread_of_goroutine(space->record.registers.values[GOROUTINE_REGISTER])
			?: thread_of_goroutine(thread_pointer ? word_at(thread_pointer - 8) : 0);
	__u64 goroutine = thread ? word_at(thread + places->curg_offset) : 0;
	__u64 labels = goroutine ? word_at(goroutine + places->labels_offset) : 0;
	__u64 first = labels ? word_at(labels) : 0;

	if (!first)
		return 0;
	if (places->go_labels == GO_LABELS_IN_LIST) {
		__u64 count = word_at(labels + 8);

		for (__u64 i = 0; i < MAX_PROGRAM_LABELS && i < count; i++)
			add_go_label(first + 32 * i, first + 32 * i + 16);
		return count;
	}
	// A map has its count, then the logarithm of its number of buckets in byte 9, then those.
	__u64 slots = (__u8)word_at(first + 9) ? 2 * BUCKET_SLOTS : BUCKET_SLOTS;
	__u64 buckets = word_at(first + 16);

	for (__u64 i = 0; i < 2ULL * BUCKET_SLOTS && i < slots && buckets; i++)
		add_go_bucket_slot(buckets, i);
	return word_at(first);
}

// The thread clears the byte after the ids while it changes them.
static __always_inline void add_trace(struct workspace *space, const struct label_places *places,
				      __u64 base)
{
	if (places->block_entry)
		base = word_at(word_at(base + places->vector_offset) + places->block_entry);
	__u64 record = base ? word_at(base + places->trace_offset) : 0;
	struct label_slot *slot = record ? next_slot(space, MAX_LABEL_SLOTS) : NULL;

	if (!slot || bpf_probe_read_user(slot->value, 25, (void *)record) || slot->value[24] != 1)
		return;
	slot->key_length = SLOT_OF_TRACE;
	space->labels.count++;
}

// Call it after take_user_stack(). Global, so that the verifier checks it once.
__noinline int take_labels(void)
{
	const struct shared_state *state = array_at(&shared_state, 0);
	struct workspace *space = array_at(&workspaces, 0);

	if (!state || !space)
		return 0;
	space->labels.count = 0;
	// That mode is for kernels on which reading a process's memory is not safe.
	if (config.unwind_mode == UNWIND_FP || !state->has_label_places)
		return 0;
	const struct label_places *places =
		bpf_map_lookup_elem(&label_places, &space->record.key.owner.family);

	if (!places)
		return 0;
	__u64 base = thread_pointer((struct task_struct *)bpf_get_current_task());
	struct label_slot *slot;

	if (places->go_labels && add_go_labels(space, places, base) > space->labels.count &&
	    (slot = next_slot(space, MAX_LABEL_SLOTS))) {
		slot->key_length = SLOT_OF_MORE;
		space->labels.count++;
	}
	if (places->has_trace)
		add_trace(space, places, base);
	return 0;
}

// As send_sample(), with the labels before it.
static __always_inline bool send_labelled_sample(void *ctx, struct workspace *space, bool in_kernel)
{
	struct labels_record *record = &space->labels;
	__u64 size =
		offsetof(struct labels_record, slots) + record->count * sizeof(struct label_slot);

	record->header = make_header(RECORD_LABELS, space->record.header.time_ns);
	OPAQUE(size);
	if (record->count && size <= sizeof(*record))
		bpf_ringbuf_output(&ring, record, size, BPF_RB_NO_WAKEUP);
	return send_sample(ctx, space, in_kernel);
}
