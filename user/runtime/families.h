// The kernel's map of processes that have a runtime (see include/runtimes.h). An entry outlives the
// processes that sonde has seen, because their parent may never be sampled and may fork again at
// any time.
#pragma once

#include "base/hashmap.h"
#include "base/list.h"
#include "sampler/sampler.h"

struct family;

// All zeros but for `sampler` is an empty one.
struct families {
	struct sampler *sampler;
	struct hashmap by_key;
	struct list unused; // in the order of their release; the oldest makes way
};

// Every process has left its family.
void families_free(struct families *families);

// Has the kernel read the frames of that process and of its relatives. NULL if there is no room.
struct family *families_join(struct families *families, uint64_t family_key, uint64_t exec_id,
			     const struct runtime_process *process);
// Whether the kernel reads the frames of another runtime in that family.
bool families_has_other(const struct families *families, uint64_t family_key,
			enum runtime_index runtime);
// Accepts NULL.
void families_leave(struct families *families, struct family *family);
