// The times of the samples that the kernel has counted (see log_entry()).
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"
#include "include/sample.h"

// Set the first four, and leave the rest zero.
struct time_log {
	const __u64 *entries;
	const struct sample_counters *counters;
	size_t ring_count;
	size_t ring_entries; // 0 if there is no log

	uint64_t *read_counts; // for each ring
	VEC(__u64) taken;      // by their counts
	VEC(uint64_t) times_ns;
};

// The entries in each CPU's ring for that rate, which outlast a late drain.
uint32_t time_log_size(uint32_t frequency_hz, uint64_t drain_interval_ns);
void time_log_free(struct time_log *log);

// Takes the entries of the set of maps that has just become idle.
void time_log_take(struct time_log *log, bool is_second_set);
// The times of one of that set's counts, in order, until the next call. NULL if some have been
// overwritten.
const uint64_t *time_log_find(struct time_log *log, const struct count_value *count);
