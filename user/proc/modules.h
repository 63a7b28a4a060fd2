// The numbers that stand for files' contents. A file that comes back soon keeps its id, and so its
// rules and names. Ids run out and start again, but one is given anew only after it has been
// forgotten and the count has then gone half a round, by when nothing can still refer to it.
#pragma once

#include "base/hashmap.h"
#include "base/list.h"
#include "os/file_identity.h"

// All zeros but for `max_id` is an empty one.
struct modules {
	uint32_t max_id;
	uint32_t last_id;
	struct hashmap by_contents;
	struct hashmap by_id;
	struct list unused; // in the order of their release
	size_t unused_count;
	struct hashmap skipped; // forgotten ids that the count has yet to pass
};

void modules_free(struct modules *modules);

// An id from 1 to `max_id`.
uint32_t modules_hold(struct modules *modules, const struct file_identity *contents);
void modules_release(struct modules *modules, uint32_t id);

// Forgets those that were last released before that time. The oldest also go when there are many.
void modules_forget(struct modules *modules, uint64_t before_ns);
bool modules_know(const struct modules *modules, uint32_t id);
