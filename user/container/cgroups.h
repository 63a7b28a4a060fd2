// What each cgroup stands for. It is looked up once, early, since it vanishes with its tasks.
#pragma once

#include "container/hierarchy.h"

// Strings are "" where they are not known.
struct cgroup_identity {
	const char *path;
};

struct cgroups;

struct cgroups *cgroups_create(void);
void cgroups_destroy(struct cgroups *cgroups);

const struct hierarchies *cgroups_hierarchies(const struct cgroups *cgroups);
// `pid` was seen in that cgroup. The result lasts until the next call.
const struct cgroup_identity *cgroups_identify(struct cgroups *cgroups, bool is_v1, uint64_t id,
					       uint32_t pid);
