// Stacks and sets of labels by id, with their locations and names. A dictionary outlives windows,
// which are only counts of its ids, so that a frame is named once and not in each window.
#pragma once

#include "capture/locations.h"
#include "container/cgroups.h"

// What it points to must outlive the dictionary.
struct dictionary_parts {
	struct files *files;
	struct namer *namer;
	struct runtimes *runtimes;
	struct cgroups *cgroups;
	bool keep_threads;
};

// Read the first fields directly.
struct dictionary {
	struct profile *profile; // the ids are its indexes; it has no samples
	struct locations *locations;
	uint32_t lost_stack;
	uint64_t created_ns;

	struct dictionary_parts parts;
	unsigned users;
	uint32_t truncated_location;
	struct pool label_keys;
	VEC(uint32_t) label_sets; // for each key
	struct buffer label_key;  // the one that is being looked up
};

// The caller is its first user.
struct dictionary *dictionary_create(const struct dictionary_parts *parts);
struct dictionary *dictionary_hold(struct dictionary *dictionary);
void dictionary_release(struct dictionary *dictionary);
size_t dictionary_memory(const struct dictionary *dictionary);

// Each takes a sample whose stack is final.
uint32_t dictionary_add_stack(struct dictionary *dictionary, const struct sample *sample);
bool dictionary_has_stack(struct dictionary *dictionary, const struct sample *sample);
uint32_t dictionary_add_labels(struct dictionary *dictionary, const struct sample *sample);
