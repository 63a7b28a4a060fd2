// The cgroup hierarchies that tasks are labelled and chosen by: version 2, and the cpu controller's
// where that is mounted as version 1.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct hierarchy {
	int fd; // of the mount; negative if there is none
	char *mount_point;
	char *mount_root; // the cgroup that is mounted there, as /proc/PID/cgroup would show it
};

struct hierarchies {
	struct hierarchy v2;
	struct hierarchy v1;
};

// Those that are not mounted are left out.
void hierarchies_open(struct hierarchies *all);
void hierarchies_close(struct hierarchies *all);

// The path of a cgroup, as /proc/PID/cgroup shows it, or NULL if it is gone or out of sight. The
// caller frees it.
char *hierarchy_path_of(const struct hierarchy *hierarchy, uint64_t cgroup_id);
