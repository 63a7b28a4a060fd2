// Turns samples as they leave the kernel into final stacks, and installs what the kernel missed.
// A sample that needs rules, or a long list of mappings, waits here, and comes out later.
#pragma once

#include "capture/stack_sample.h"
#include "proc/processes.h"
#include "runtime/runtime_set.h"
#include "sampler/sampler.h"
#include "unwind/rule_store.h"

// All of these must outlive the resolver, but for the store, which is destroyed just before it.
struct resolver_parts {
	struct sampler *sampler;
	struct processes *processes;
	struct files *files;
	struct rule_store *rules;
	struct runtime_set *runtimes;
	struct stack_sink sink;
	size_t max_waiting_bytes; // of samples that wait for rules
};

struct resolver;

struct resolver *resolver_create(const struct resolver_parts *parts);
void resolver_destroy(struct resolver *resolver);

// Every sample that goes in comes out of the sink, in one part or two.
void resolver_take(struct resolver *resolver, const struct raw_sample *raw);
// Goes on with the samples that wait for that process's listing.
void resolver_take_listing(struct resolver *resolver, struct process *process);
// The time of the oldest sample that waits, or NO_DEADLINE.
uint64_t resolver_oldest_ns(const struct resolver *resolver);
// Gives up on those that wait, and on any that would.
void resolver_abandon(struct resolver *resolver);
