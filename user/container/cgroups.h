// What each cgroup stands for. It is looked up once, early, since it vanishes with its tasks.
#pragma once

#include "base/clock.h"
#include "container/engines.h"
#include "container/hierarchy.h"

// A name can appear after its cgroup, as the kubelet's links do. It is looked for this long.
#define NAME_PATIENCE_NS (5 * NS_PER_SEC)

// Strings are null where they are not known.
struct cgroup_identity {
	char *path;
	char *container_id;
	size_t container_path_length; // of the container's own cgroup, at the start of `path`
	struct container_names names;
	int shortage; // for which some of it may be missing, until it is next asked for
};

struct cgroups;

// For `host_root` see engines_create().
struct cgroups *cgroups_create(const char *host_root);
void cgroups_destroy(struct cgroups *cgroups);

const struct hierarchies *cgroups_hierarchies(const struct cgroups *cgroups);
// The hierarchy of version 1 that samples are labelled by, or NULL.
const struct hierarchy *cgroups_labelling_v1(const struct cgroups *cgroups);

// Remembers a path, so that it need not be looked up.
void cgroups_note(struct cgroups *cgroups, uint32_t hierarchy_id, uint64_t id, const char *path);
// The same for a path as the kernel's tracepoint gives it, from outside any cgroup namespace.
void cgroups_note_created(struct cgroups *cgroups, uint32_t hierarchy_id, uint64_t id,
			  const char *path);

// `pid` was seen in that cgroup, or is 0. The results last until cgroups_forget_unused().
const struct cgroup_identity *cgroups_identify(struct cgroups *cgroups, uint32_t hierarchy_id,
					       uint64_t id, uint32_t pid);
// Of a task's cgroups in version 2 and in the labelling version 1, the one that says more.
const struct cgroup_identity *cgroups_identify_task(struct cgroups *cgroups, uint64_t v2_id,
						    uint64_t v1_id, uint32_t pid);

// Forgets those that have not been asked about since the last call.
void cgroups_forget_unused(struct cgroups *cgroups);
