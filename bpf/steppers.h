// What the language runtimes share that step through their own code in the kernel. The programs
// and the maps for that are loaded only once a process needs them (see user/sampler/late_load.h).
#pragma once

#include "bpf/state.h"

DEFINE_MAP(stepper_processes, BPF_MAP_TYPE_HASH, __u64, struct stepped_process,
	   MAX_STEPPED_PROCESSES, BPF_F_NO_PREALLOC);

#define SEEN_BUCKETS 16384
#define SEEN_WAYS 4

struct seen_code {
	__u32 tags[SEEN_WAYS];
};

DEFINE_MAP(stepper_seen, BPF_MAP_TYPE_ARRAY, __u32, struct seen_code, SEEN_BUCKETS, 0);

// The first sample in a piece of code goes to user space at once, so that its names can be read
// before it is freed or its process ends.
static __always_inline void note_code(struct sample_record *record, __u64 code_key)
{
	__u64 hash = mix(record->key.owner.exec_id, code_key);
	struct seen_code *seen = array_at(&stepper_seen, hash % SEEN_BUCKETS);
	__u32 tag = hash >> 32;

	if (!seen || seen->tags[0] == tag || seen->tags[1] == tag || seen->tags[2] == tag ||
	    seen->tags[3] == tag)
		return;
	seen->tags[mix(record->header.time_ns, hash) % SEEN_WAYS] = tag;
	record->key.flags |= SAMPLE_HAS_NEW_CODE;
}

// The programs that are loaded later for the one called NAME_and_walk, by enum late_programs.
#define DEFINE_SUCCESSOR(name)                                                                     \
	DEFINE_MAP(next_##name, BPF_MAP_TYPE_PROG_ARRAY, __u32, __u32, LATE_PROGRAMS_COUNT, 0)

// The four forms of a program that takes stacks. The end of a name says when that one is loaded.
// `handle` takes the context and a struct program.
#define DEFINE_PROGRAMS(section, name, context_type, handle, result)                               \
	DEFINE_SUCCESSOR(name);                                                                    \
	SEC(section) int name##_and_read(void *ctx __attribute__((unused)))                        \
	{                                                                                          \
		return read_frames_late();                                                         \
	}                                                                                          \
	SEC(section) int name##_and_step(context_type *ctx)                                        \
	{                                                                                          \
		handle(ctx, (struct program){ WALKS_AND_STEPS, ctx, &next_##name });               \
		return result;                                                                     \
	}                                                                                          \
	SEC(section) int name##_and_walk(context_type *ctx)                                        \
	{                                                                                          \
		hand_over(ctx, &next_##name);                                                      \
		handle(ctx, (struct program){ WALKS, ctx, &next_##name });                         \
		return result;                                                                     \
	}                                                                                          \
	SEC(section) int name##_plain(context_type *ctx)                                           \
	{                                                                                          \
		handle(ctx, (struct program){ COPIES, ctx, &next_##name });                        \
		return result;                                                                     \
	}

// A program that walks hands each run to NAME_and_step, once that is loaded.
static __always_inline void hand_over(void *ctx, void *successor)
{
	if (config.has_tail_calls)
		bpf_tail_call(ctx, successor, LATE_STEPPERS);
}
