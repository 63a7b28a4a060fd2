// A source of samples, such as the CPU timer. Each has a folder here, and a BPF object in the
// folder of the same name in bpf/source. events.c says which events need it.
#pragma once

#include "profile/profile.h"
#include "runtime/runtimes.h"

// What the user has asked of all events. What it points to must outlive the capture.
struct event_options {
	uint32_t period; // one in so many is taken; 0 for each event's own default
	bool takes_waker_stacks;
	const char *preloaded; // the library that the launched command has been given, or null
	// The processes that were named or launched, unless there are other targets too. They are
	// known once the sources start.
	const uint32_t *pids;
	size_t pid_count;
};

// What a window has of some samples.
struct sample_value {
	uint64_t count;
	uint64_t events; // that they stand for
	uint64_t weight; // in the source's unit
};

// The stack and the labels of a sample of memory, whose value is known only later.
struct held_sample {
	uint32_t source;
	uint32_t stack;
	uint32_t labels[2]; // once it has been freed, and while it is in use
	uint8_t end;	    // enum stack_end; END_COUNT if the sample is lost
	uint8_t walker;
	uint64_t time_ns;
};

// What a capture offers to its sources. It outlives them.
struct source_host {
	struct sampler *sampler;
	struct runtimes *runtimes;
	struct event_options options;
	bool samples_cpu_alone;
	bool is_continuous;    // see struct capture_options
	size_t max_held_bytes; // for what one source keeps until its window ends
	// Takes a sample in the form in which the kernel sends one.
	void (*resolve)(void *context, const struct sample *sample);
	// Takes a sample whose stack is final.
	void (*count)(void *context, const struct sample *sample);
	// The same in two steps. The second may be repeated, and must come before the window ends.
	struct held_sample (*hold)(void *context, const struct sample *sample);
	void (*count_held)(void *context, const struct held_sample *held, bool is_in_use,
			   struct sample_value value);
	// Takes in what has arrived, during a long start or stop. False if the ring was empty.
	bool (*serve)(void *context);
	void *context;
};

// Whole sentences but for the full stop, which the list owns.
struct remarks {
	VEC(char *) notes;
	VEC(char *) warnings;
};

struct source_ops {
	// The samples are ticks of CPU time, which the kernel's own account can check.
	bool samples_cpu_time;
	// One serves all the events that need it. Otherwise each has its own.
	bool is_shared;

	// Loads the BPF object. `event` is the name that the user gave. `*out` is to be destroyed
	// after a failure too.
	int (*create)(const struct source_host *host, const char *event, void **out,
		      struct error *err);
	void (*destroy)(void *source);

	// The rest may be null.

	// After the sampler has attached.
	int (*start)(void *source, uint64_t start_ns, struct error *err);
	// Before the sampler detaches. Unless an earlier source has, it sets the time up to which
	// it has sampled.
	int (*stop)(void *source, uint64_t *stop_ns, struct error *err);
	// Before the last drain of a window that is not the last.
	void (*cut)(void *source, uint64_t end_ns);
	// Does what is due, and returns when to call it again.
	uint64_t (*service)(void *source, uint64_t now_ns);
	// Called about once a second.
	void (*follow_cpus)(void *source);
	// Takes a RECORD_OF_SOURCE.
	void (*take_record)(void *source, const struct record_header *header);
	// Sees each sample before the resolver does, and so in order with the records.
	void (*take_arrival)(void *source, const struct sample *sample);
	// Takes each final stack, which would otherwise be counted as it is.
	void (*take_stack)(void *source, const struct sample *sample);
	// Counts what it holds, as a window ends. After the last, no more stacks will come.
	void (*flush)(void *source, bool is_last);
	// Changes the labels of its samples, now that their frames have names.
	void (*relabel)(struct profile *profile);
	// Says what a reader of the capture should know.
	void (*remark)(void *source, struct remarks *remarks);
};
