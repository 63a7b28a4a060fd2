// The share of a CPU that the samples of an event may take (see bpf/thinning.h).
#pragma once

#include "base/clock.h"
#include "base/numbers.h"
#include "include/config.h"

// Samples a second and CPU that the maps have room for.
#define USUAL_EVENT_HZ 2000
#define ASKED_EVENT_HZ 8000

// The share is one part in `time_ratio`, on top of a first burst. A period that the user has asked
// for is kept up far longer. `asked` is 0 if there is none.
static inline struct thinning_config thinning_for(uint32_t asked, uint32_t usual)
{
	struct timespec tick = { 0 };

	clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
	uint64_t jiffies = 16 * NS_PER_MS / CLAMP(timespec_ns(tick), NS_PER_MS, 16 * NS_PER_MS);

	return (struct thinning_config){
		.burst_ns = asked ? NS_PER_SEC : 20 * NS_PER_MS,
		.period = asked ?: usual,
		.was_asked_for = asked != 0,
		.time_ratio = asked ? 4 : 100,
		.jiffies_shift = (uint32_t)__builtin_ctzll(round_up_pow2(jiffies)),
	};
}
