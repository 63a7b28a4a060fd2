// A sample, in the one form that it has from the kernel's maps and ring to a window.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "include/sample.h"

// From the leaf.
struct frames {
	const __u64 *items;
	size_t count;
};

// Where a sample's user stack was walked.
enum walker {
	WALKER_NONE, // it was cut short before its walk was over
	WALKER_KERNEL,
	WALKER_USERSPACE,
};

struct sample_label {
	const char *key;
	const char *value; // if it is null or empty, there is no label
};

// It stands for `count` events that had the same task and stack. It borrows what it points to, for
// the length of one callback.
struct sample {
	uint32_t source; // an index among the capture's sources
	struct sample_owner owner;
	uint64_t count;
	uint64_t weight; // of all of them, in the source's unit
	uint64_t first_ns;
	uint64_t last_ns;
	// The time of each event, in order. If null, they are spread from the first to the last.
	const uint64_t *times_ns;
	bool is_unhurried; // it only announces its process, before any of its stacks is taken
	uint32_t scale;	   // see struct count_key
	uint32_t detail;
	// The slots of include/labels.h as the sample arrives, and from then on what stands for
	// them.
	struct frames label_words;
	uint64_t program_labels;
	uint64_t join_id; // see struct sample_record

	// The source adds these to a sample that has been through the resolver.
	const struct sample_label *labels;
	size_t label_count;
	struct frames above; // final frames that are to be the leaf's callees

	// Kernel frames are return addresses. The resolver completes the user frames, makes them
	// look-up addresses, and has the language runtimes put the interpreted ones among them.
	struct frames kernel;
	struct frames user;
	struct frames interpreted;
	enum stack_end end;
	enum walker walker; // set by the resolver

	// What the resolver needs to know of the kernel's walk.
	uint16_t flags;				     // enum sample_flag
	uint32_t generation;			     // of the process's table, or 0
	const struct sample_record *record;	     // null unless the sample came through the ring
	const struct stack_page_record *stack_pages; // sorted by address
	size_t stack_page_count;
	struct copy_range copied;
};

// Those of its source, its program and its window.
#define MAX_SAMPLE_LABELS 24

// `name` must outlive the capture's windows.
static inline __u64 marker_frame(const char *name)
{
	return (__u64)FRAME_MARKER << FRAME_KIND_SHIFT | (uintptr_t)name;
}

// Leaves the frames to the caller.
static inline struct sample sample_of_count(const struct count_key *key, struct count_value value)
{
	return (struct sample){ .source = key->source,
				.owner = key->owner,
				.count = value.count,
				.weight = value.weight,
				.first_ns = value.first_ns,
				.last_ns = value.last_ns,
				.scale = key->scale,
				.detail = key->detail,
				.end = key->end,
				.flags = key->flags,
				.generation = key->generation };
}

// Leaves the interpreted frames and the stack's pages to the caller.
static inline struct sample sample_of_record(const struct sample_record *record)
{
	__u64 time_ns = record->header.time_ns;
	struct sample sample = sample_of_count(
		&record->key, (struct count_value){ 1, record->weight, time_ns, time_ns, 0 });

	sample.join_id = record->join_id;
	sample.user = (struct frames){ record->frames, record->user_frame_count };
	sample.kernel = (struct frames){ record->frames + record->user_frame_count,
					 record->kernel_frame_count };
	sample.copied = record->copied;
	sample.record = record;
	return sample;
}

struct sample_sink {
	void (*take)(void *context, const struct sample *sample);
	void *context;
	// Takes the ring's other records: those of new cgroups, of sources and of runtimes.
	void (*take_record)(void *context, const struct record_header *header);
};
