// The kernel's map of Python processes (see include/python.h). An entry outlives the processes that
// sonde has seen, because their parent may never be sampled and may fork again at any time.
#pragma once

#include "base/hashmap.h"
#include "base/list.h"
#include "sampler/interpreters.h"

struct python_family;

// All zeros but for `interpreters` is an empty one.
struct python_families {
	struct interpreters *interpreters;
	struct hashmap by_key;
	struct list unused; // in the order of their release; the oldest makes way
};

// Every family has been released.
void python_families_free(struct python_families *families);

// Has the kernel read the frames of that process and of its relatives. NULL if there is no room.
struct python_family *python_families_join(struct python_families *families, uint64_t family_key,
					   uint64_t exec_id, const struct python_process *process);
// Accepts NULL.
void python_families_leave(struct python_families *families, struct python_family *family);
