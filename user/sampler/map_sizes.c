#include "sampler/map_sizes.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "include/rules.h"
#include "include/sample.h"

// A large host drains more often instead of having ever larger maps.
#define MAX_SAMPLES_PER_DRAIN 32768
#define MIN_SAMPLES_PER_DRAIN 256
#define MIN_DRAIN_INTERVAL_NS (50 * NS_PER_MS)
// What a hash map takes for an entry besides its key and value, with its share of the buckets.
#define HASH_ENTRY_BYTES 80
#define TRACE_BYTES (MAX_KERNEL_FRAMES * sizeof(__u64) + 40)
// Takes the largest copy of a stack.
#define MIN_RING_BYTES MIB

int map_sizes_set(struct map_sizes *sizes, const char *name, uint64_t size, struct error *err)
{
	const struct {
		const char *name;
		uint32_t *field;
		uint64_t max;
	} maps[] = {
		{ "counts", &sizes->counts, 1 << 22 },
		{ "chunks", &sizes->chunks, 1 << 22 },
		{ "traces", &sizes->traces, 1 << 18 },
		{ "processes", &sizes->processes, 1 << 22 },
		{ "mappings", &sizes->mappings, 1 << 24 },
		{ "pages", &sizes->pages, 1 << 20 },
		{ "rules", &sizes->rules, MAX_RULES },
		{ "rows", &sizes->row_bytes, GIB },
		{ "ring", &sizes->ring_bytes, GIB },
	};

	for (size_t i = 0; i < ARRAY_LEN(maps); i++) {
		if (strcmp(name, maps[i].name) != 0)
			continue;
		if (!size || size > maps[i].max)
			return error_say(err, -EINVAL, "the size of '%s' must be from 1 to %llu",
					 name, (unsigned long long)maps[i].max);
		*maps[i].field = (uint32_t)size;
		return 0;
	}
	error_say(err, -EINVAL, "there is no map '%s'", name);
	return error_remedy(
		err, -EINVAL,
		"The maps are counts, chunks, traces, processes, mappings, pages, rules, "
		"rows, ring and events.");
}

static void choose(uint32_t *size, uint64_t fitting)
{
	if (!*size)
		*size = (uint32_t)fitting;
}

static uint64_t drained_bytes(const struct map_sizes *sizes)
{
	return 2 * (sizes->counts * (sizeof(struct count_key) + sizeof(struct count_value) +
				     HASH_ENTRY_BYTES) +
		    sizes->chunks * (sizeof(__u64) + sizeof(struct chunk) + HASH_ENTRY_BYTES) +
		    sizes->traces * TRACE_BYTES);
}

uint64_t map_sizes_bytes(const struct map_sizes *sizes)
{
	return drained_bytes(sizes) + sizes->processes * (2 * sizeof(__u64) + HASH_ENTRY_BYTES) +
	       sizes->mappings * sizeof(union table_slot) +
	       sizes->pages * (2 * sizeof(__u64) + HASH_ENTRY_BYTES) +
	       sizes->rules * sizeof(struct rule) + sizes->row_bytes + sizes->ring_bytes;
}

static struct map_sizes with_drained_maps(struct map_sizes sizes, uint64_t samples,
					  enum unwind_mode mode)
{
	choose(&sizes.counts, samples + samples / 4 + 256);
	choose(&sizes.chunks, 3 * samples + 512);
	choose(&sizes.traces, CLAMP(mode == UNWIND_FP ? samples : samples / 2, 256, 16384));
	return sizes;
}

// The walker's tables get half of the budget at most, and the ring a fifth.
static void choose_lasting_maps(struct map_sizes *sizes, uint64_t samples_per_second,
				enum unwind_mode mode, uint64_t budget_bytes)
{
	uint64_t row_bytes = MIN(8 * MIB, budget_bytes / 3);
	// A small host has little code hot at a time, and user space can install rows again.
	uint64_t hot_row_bytes = MAX(samples_per_second * 32 * KIB, 2 * MIB);
	uint64_t ring_bytes = CLAMP(samples_per_second * 4 * KIB,
				    sizes->budget_bytes ? MIN_RING_BYTES : 2 * MIB, 64 * MIB);
	uint64_t ring_limit = MAX(round_up_pow2(budget_bytes / 5 + 1) / 2, MIN_RING_BYTES);
	bool walks = mode == UNWIND_AUTO;

	choose(&sizes->processes, row_bytes / (2 * KIB));
	choose(&sizes->mappings, row_bytes / 256);
	choose(&sizes->pages, walks ? row_bytes / (2 * KIB) : 1);
	choose(&sizes->rules, walks ? MAX_RULES : 1);
	choose(&sizes->row_bytes, walks ? MIN(row_bytes, hot_row_bytes) : 1);
	choose(&sizes->ring_bytes, mode == UNWIND_FP ? 512 * KIB : MIN(ring_bytes, ring_limit));

	sizes->row_bytes = MAX(sizes->row_bytes, sizeof(struct row_block));
	sizes->ring_bytes =
		(uint32_t)round_up_pow2(MAX(sizes->ring_bytes, (uint32_t)getpagesize()));
}

uint64_t map_sizes_complete(struct map_sizes *sizes, uint64_t samples_per_second,
			    enum unwind_mode mode)
{
	uint64_t budget_bytes = sizes->budget_bytes ?: UINT64_MAX;
	uint64_t samples = CLAMP(samples_per_second, 1, MAX_SAMPLES_PER_DRAIN);

	choose_lasting_maps(sizes, samples_per_second, mode, budget_bytes);
	struct map_sizes fitted = with_drained_maps(*sizes, samples, mode);

	// Smaller maps are drained more often. What still overflows them goes through the ring.
	while (map_sizes_bytes(&fitted) > budget_bytes && samples > MIN_SAMPLES_PER_DRAIN) {
		samples -= samples / 8;
		fitted = with_drained_maps(*sizes, samples, mode);
	}
	*sizes = fitted;
	return MAX(NS_PER_SEC * samples / MAX(samples_per_second, 1), MIN_DRAIN_INTERVAL_NS);
}
