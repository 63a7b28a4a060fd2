// A source of samples, such as the CPU timer. Each has a folder here, a BPF object in the folder of
// the same name in bpf/source, and a line in source.c.
#pragma once

#include "profile/profile.h"
#include "runtime/runtimes.h"

// What a capture offers to its sources. It outlives them.
struct source_host {
	struct sampler *sampler;
	struct runtimes *runtimes;
	// Takes a sample in the form in which the kernel sends one.
	void (*resolve)(void *context, const struct sample *sample);
	// Takes a sample whose stack is final.
	void (*count)(void *context, const struct sample *sample);
	// Takes in what has arrived, during a long start or stop. False if the ring was empty.
	bool (*serve)(void *context);
	void *context;
};

struct sample_type {
	const char *type;
	const char *unit;
};

struct source_ops {
	const char *name;
	// Of a sample's count, and of its weight.
	struct sample_type sample_types[2];
	// The samples are ticks of CPU time, which the kernel's own account can check.
	bool samples_cpu_time;
	// For messages.
	const char *noun;	  // "100 samples"
	const char *activity;	  // "Recording app%s at 99 Hz"
	const char *weight_title; // of a column

	// Loads the BPF object. `*out` is to be destroyed after a failure too.
	int (*create)(const struct source_host *host, void **out, struct error *err);
	void (*destroy)(void *source);
	// After the sampler has attached.
	int (*start)(void *source, uint64_t start_ns, struct error *err);
	// Before the sampler detaches. Gives the time up to which it has sampled.
	int (*stop)(void *source, uint64_t *stop_ns, struct error *err);

	// The rest may be null.

	// Does what is due, and returns when to call it again.
	uint64_t (*service)(void *source, uint64_t now_ns);
	// Called about once a second.
	void (*follow_cpus)(void *source);
	// Takes a RECORD_OF_SOURCE.
	void (*take_record)(void *source, const struct record_header *header);
	// Takes each final stack, which would otherwise be counted as it is.
	void (*take_stack)(void *source, const struct sample *sample);
	// Counts what it still holds, once no more stacks will come.
	void (*flush)(void *source);
	// Adds lines to the summary of a capture.
	void (*summarize)(const struct profile *profile);
};

#define DEFAULT_SOURCE "cpu"

// NULL if there is no source of that name.
const struct source_ops *source_find(const char *name);
