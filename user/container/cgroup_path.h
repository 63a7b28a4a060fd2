// What the path of a cgroup says of the container that it belongs to.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define CONTAINER_ID_DIGITS 64
#define MAX_CONTAINER_NAME 256

struct cgroup_container {
	char id[MAX_CONTAINER_NAME]; // as its engine knows it
	bool is_named_by_id;	     // LXC and nspawn have names alone
	size_t path_length;	     // of the container's own cgroup, which may have children
};

// Finds the innermost. False for a path that has none, or only a container's monitor.
bool cgroup_path_parse(const char *path, struct cgroup_container *out);
