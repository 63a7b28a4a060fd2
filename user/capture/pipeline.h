// The parts of a capture, joined so that what leaves the kernel comes out as final stacks.
#pragma once

#include "capture/budget.h"
#include "capture/namer.h"
#include "capture/options.h"
#include "capture/resolver.h"
#include "capture/waits.h"
#include "proc/side_band.h"

// All zeros is a start. It must not move. Use the parts directly.
struct pipeline {
	struct memory_shares shares;
	struct cgroups *cgroups;
	struct targets *targets;
	struct sampler *sampler;
	struct files *files;
	struct side_band *side_band;
	struct processes *processes;
	struct rule_store *rules;
	struct namer *namer;
	struct runtime_set *runtimes;
	struct resolver *resolver;
	struct waits *waits; // null unless it is of time off the CPU

	bool saw_overflow; // since the last drain, a map has been full
	uint64_t last_ring_ns;
};

// Free it after a failure too.
int pipeline_create(struct pipeline *pipeline, const struct capture_options *options,
		    struct stack_sink sink, struct error *err);
// Samples that still wait for rules come out first.
void pipeline_free(struct pipeline *pipeline);

int pipeline_start(struct pipeline *pipeline, uint64_t start_ns, struct error *err);
// Gives the time up to which it has sampled. A drain has yet to follow.
int pipeline_stop(struct pipeline *pipeline, uint64_t *stop_ns, struct error *err);

// Takes in a few records, and returns how many.
size_t pipeline_read_ring(struct pipeline *pipeline);
// Takes in the maps, and the ring up to that time.
int pipeline_drain(struct pipeline *pipeline, uint64_t until_ns, struct error *err);
