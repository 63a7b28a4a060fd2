// The containers that have cgroups now, and picking among them by what a user typed.
#pragma once

#include "base/error.h"
#include "container/cgroups.h"

// A container has one for each hierarchy.
struct listed_cgroup {
	uint32_t hierarchy_id;
	uint64_t id;
	const struct cgroup_identity *identity; // see cgroups_identify()
};

struct listing {
	struct listed_cgroup *items; // laid out as a VEC; sorted by the container's id
	size_t count;
	size_t capacity;
};

// Fails if a shortage may have hidden a container, and still lists the others.
int listing_make(struct cgroups *cgroups, struct listing *out, struct error *err);

// By its name, or else by the start of its id. The error lists the candidates.
int listing_find_container(const struct listing *listing, const char *text,
			   const struct cgroup_identity **out, struct error *err);
// Any container of the pod NAMESPACE/NAME.
int listing_find_pod(const struct listing *listing, const char *text,
		     const struct cgroup_identity **out, struct error *err);
