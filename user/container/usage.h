// The CPU time that the kernel has charged to some cgroups since they were added.
#pragma once

#include "container/hierarchy.h"

struct usage_account;

// All zeros has none.
struct cgroup_usage {
	VEC(struct usage_account) accounts;
};

// One that has just been made starts from nothing. Those inside another count once.
void cgroup_usage_add(struct cgroup_usage *usage, const struct hierarchies *all, const char *path,
		      bool is_new);
// False once one of them has been removed, since its last moments cannot be read.
bool cgroup_usage_read(struct cgroup_usage *usage, const struct hierarchies *all, uint64_t *cpu_ns);
void cgroup_usage_free(struct cgroup_usage *usage);
