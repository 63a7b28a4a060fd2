#include "sampler/map_sizes.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "include/rules.h"

// A large host drains more often instead of having ever larger maps.
#define MAX_SAMPLES_PER_DRAIN 32768
#define MIN_DRAIN_INTERVAL_NS (50 * NS_PER_MS)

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

uint64_t map_sizes_complete(struct map_sizes *sizes, uint64_t samples_per_second,
			    enum unwind_mode mode)
{
	uint64_t samples = CLAMP(samples_per_second, 1, MAX_SAMPLES_PER_DRAIN);
	uint64_t interval_ns = NS_PER_SEC * samples / MAX(samples_per_second, 1);
	uint64_t traces = mode == UNWIND_FP ? samples : samples / 2;
	bool walks = mode == UNWIND_AUTO;

	choose(&sizes->counts, samples + samples / 4 + 256);
	choose(&sizes->chunks, 3 * samples + 512);
	choose(&sizes->traces, CLAMP(traces, 256, 16384));
	choose(&sizes->processes, 4096);
	choose(&sizes->mappings, 65536);
	choose(&sizes->pages, walks ? 8192 : 1);
	choose(&sizes->rules, walks ? MAX_RULES : 1);
	choose(&sizes->row_bytes, walks ? 8 * MIB : 1);
	choose(&sizes->ring_bytes,
	       mode == UNWIND_FP ? 512 * KIB
				 : CLAMP(samples_per_second * 4 * KIB, 2 * MIB, 64 * MIB));

	sizes->row_bytes = MAX(sizes->row_bytes, sizeof(struct row_block));
	sizes->ring_bytes =
		(uint32_t)round_up_pow2(MAX(sizes->ring_bytes, (uint32_t)getpagesize()));
	return MAX(interval_ns, MIN_DRAIN_INTERVAL_NS);
}
