// How large the BPF maps are.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "include/config.h"

// In entries, but for the ring and the rows. 0 leaves the choice to map_sizes_complete().
struct map_sizes {
	uint32_t counts;
	uint32_t chunks;
	uint32_t traces;
	uint32_t processes;
	uint32_t mappings;
	uint32_t pages;
	uint32_t rules;
	uint32_t row_bytes;
	uint32_t ring_bytes;
	uint32_t log_entries; // of the time log, for each CPU; the sampler sets it
	size_t budget_bytes;  // for all of them together, or 0
};

// `name` is a field's, without "_bytes".
int map_sizes_set(struct map_sizes *sizes, const char *name, uint64_t size, struct error *err);

// About how much of the kernel's memory they take.
uint64_t map_sizes_bytes(const struct map_sizes *sizes);

// Sizes the maps for the samples of one drain interval, and returns that interval.
uint64_t map_sizes_complete(struct map_sizes *sizes, uint64_t samples_per_second,
			    enum unwind_mode mode);
