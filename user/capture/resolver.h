// Turns samples as they leave the kernel into final stacks, and installs the tables and rules that
// the kernel missed. A sample that needs rules, a long list of mappings or its language runtime
// comes out later.
#pragma once

#include "capture/code_finder.h"
#include "runtime/runtimes.h"
#include "unwind/rule_store.h"

// All of these must outlive the resolver, except `rules`: destroying that answers the
// resolver's open requests, so it goes first.
struct resolver_parts {
	const struct sampler_options *plan;
	struct tables *tables;
	struct processes *processes;
	struct files *files;
	struct rule_store *rules;
	struct runtimes *runtimes;
	struct code_finder *finder;
	size_t max_waiting_bytes; // of samples that wait
	void (*take_final)(void *context, const struct sample *sample);
	void *context;
};

struct resolver;

struct resolver *resolver_create(const struct resolver_parts *parts);
void resolver_destroy(struct resolver *resolver);

// Every sample that goes in comes out of `take_final`, in one part or several.
void resolver_take(struct resolver *resolver, const struct sample *sample);
// Goes on with the samples that wait for that process's listing.
void resolver_take_listing(struct resolver *resolver, struct process *process);
// Goes on with the samples that wait for that request of a runtime's.
void resolver_take_answer(struct resolver *resolver, uint64_t request,
			  const struct runtime_walk *steps);
// The time of the oldest sample that waits, or NO_DEADLINE.
uint64_t resolver_oldest_ns(const struct resolver *resolver);
// Gives up on the samples that wait, and on any that would.
void resolver_abandon(struct resolver *resolver);
