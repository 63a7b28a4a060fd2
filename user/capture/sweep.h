// The threads that are off the CPU as a capture starts or ends. No program runs in them, so their
// stacks are read from outside.
#pragma once

#include "runtime/runtime_set.h"
#include "sampler/sampler.h"

struct sweep_parts {
	struct sampler *sampler;
	struct runtime_set *runtimes;
	struct sample_sink sink;
	// Called now and then, to take in what has arrived meanwhile.
	void (*serve)(void *context);
};

// Just after the sampler has started.
int sweep_at_start(const struct sweep_parts *parts, struct error *err);
// Between sleepers_stop() and sampler_stop().
int sweep_at_end(const struct sweep_parts *parts, struct error *err);
