// The sets of labels that programs have given their samples, as text. All of it is untrusted.
#pragma once

#include "base/hashmap.h"
#include "base/pool.h"
#include "sampler/sample.h"

// A sample that lacks some of its labels has this one.
#define LABEL_MORE "more_labels"
#define MAX_LABEL_KEYS 64

// All zeros is an empty one.
struct label_sets {
	struct hashmap by_id;
	struct pool keys;
};

// Takes a sample's `label_words`, and gives its `program_labels`.
uint64_t label_sets_add(struct label_sets *sets, struct frames words, uint64_t time_ns);
// They last until label_sets_forget(). There are none for an id that is 0, or forgotten.
const struct sample_label *label_sets_find(const struct label_sets *sets, uint64_t id,
					   size_t *count);
// Those that no sample has had since then.
void label_sets_forget(struct label_sets *sets, uint64_t before_ns);
void label_sets_free(struct label_sets *sets);
