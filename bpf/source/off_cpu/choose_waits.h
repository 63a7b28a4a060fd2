// Which waits are sent. Each that is stands for those that are not, so totals stay unbiased.
#pragma once

#include "bpf/state.h"
#include "source/off_cpu/records.h"

#define EPOCH_SHIFT 27 // an eighth of a second
// In each epoch, this many are chosen before any is passed over. The chance then halves after
// each half as many again.
#define FREE_FOR_THREAD 128
#define FREE_FOR_CPU 512
#define MAX_HALVINGS 16

// One in how many is chosen now.
static __always_inline __u32 throttle_weight(struct throttle *throttle, __u64 now_ns, __u32 free)
{
	if (throttle->epoch != (__u32)(now_ns >> EPOCH_SHIFT))
		*throttle = (struct throttle){ .epoch = now_ns >> EPOCH_SHIFT };
	__u32 halvings = throttle->chosen < free ? 0 : throttle->chosen / (free / 2) - 1;

	return 1U << (halvings < MAX_HALVINGS ? halvings : MAX_HALVINGS);
}

static __always_inline __u64 random_below(__u64 limit)
{
	return ((__u64)bpf_get_prandom_u32() << 32 | bpf_get_prandom_u32()) % (limit ?: 1);
}

static __always_inline void draw_point(struct sleeper *sleeper)
{
	__u64 offset_ns = random_below(config.period_ns);

	sleeper->until_point_ns += sleeper->after_point_ns + offset_ns;
	sleeper->after_point_ns = config.period_ns - offset_ns;
}

// For a wait whose length is known: the time that it stands for, or 0. One of a period or more
// stands for itself.
static __always_inline __u64 choose_by_length(struct sleeper *sleeper, struct throttle *cpu,
					      __u64 length_ns, __u64 now_ns)
{
	__u64 total_ns = length_ns;

	if (length_ns < config.period_ns) {
		total_ns = 0;
		for (int i = 0; i < 2 && sleeper->until_point_ns < length_ns; i++) {
			total_ns += config.period_ns;
			draw_point(sleeper);
		}
		sleeper->until_point_ns -= length_ns;
	}
	if (!total_ns)
		return 0;
	__u64 grain_ns = config.period_ns * throttle_weight(cpu, now_ns, FREE_FOR_CPU);

	if (total_ns < grain_ns)
		total_ns = random_below(grain_ns) < total_ns ? grain_ns : 0;
	cpu->chosen += total_ns != 0;
	return total_ns;
}

// For a wait that is only beginning: how many it stands for, or 0.
static __always_inline __u32 choose_blindly(struct sleeper *sleeper, struct throttle *cpu,
					    __u64 now_ns)
{
	__u32 for_thread = throttle_weight(&sleeper->throttle, now_ns, FREE_FOR_THREAD);
	__u32 for_cpu = throttle_weight(cpu, now_ns, FREE_FOR_CPU);
	__u32 weight = for_thread > for_cpu ? for_thread : for_cpu;

	if (bpf_get_prandom_u32() & (weight - 1))
		return 0;
	sleeper->throttle.chosen++;
	cpu->chosen++;
	return weight;
}
