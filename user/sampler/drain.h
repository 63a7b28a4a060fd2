// Empties one set of the maps that samples are counted in.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "sampler/sample.h"
#include "sampler/time_log.h"

struct bpf_map;

struct map_set {
	const struct bpf_map *counts;
	const struct bpf_map *chunks;
	const struct bpf_map *traces;
	struct time_log *times; // which has taken this set's entries
};

// No program may be using the set. `had_overflow` says that it may hold stacks that nothing counts.
int drain_map_set(const struct map_set *set, bool had_overflow, struct sample_sink sink,
		  struct error *err);
