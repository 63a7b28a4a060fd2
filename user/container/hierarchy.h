// The host's cgroup hierarchies. Paths are as /proc/PID/cgroup shows them to this process.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/vec.h"

struct hierarchy {
	uint32_t id;	   // 0 for version 2
	char *controllers; // as in /proc/PID/cgroup; "" for version 2
	int fd;		   // of its mount; negative if there is none
	char *mount_point;
	char *mount_root; // the cgroup that is mounted there
};

struct hierarchies {
	struct hierarchy *items; // laid out as a VEC
	size_t count;
	size_t capacity;
	int shortage; // for which some may be missing; see shortage_in()
};

void hierarchies_open(struct hierarchies *all);
// Fails if that met a shortage.
int hierarchies_check(const struct hierarchies *all, struct error *err);
void hierarchies_close(struct hierarchies *all);
// Both return NULL if there is none.
const struct hierarchy *hierarchies_by_id(const struct hierarchies *all, uint32_t id);
const struct hierarchy *hierarchies_by_controller(const struct hierarchies *all, const char *name);

// Splits a line of /proc/PID/cgroup in place. A path may hold colons.
bool hierarchy_parse_line(char *line, uint32_t *id, char **controllers, char **path);

// The caller frees what the next two return.

// The folder of a cgroup, or NULL if it lies outside the mount.
char *hierarchy_folder(const struct hierarchy *hierarchy, const char *path);
// The cgroup of a folder, or NULL if that is not under the mount.
char *hierarchy_path_of_folder(const struct hierarchy *hierarchy, const char *folder);

// `pid` was seen in the cgroup, or is 0. The caller frees the path. Fails with a shortage, with
// -EPERM if only a running process may be asked and none could tell, or else with -ENOENT.
int hierarchy_path_of_id(const struct hierarchy *hierarchy, uint64_t cgroup_id, uint32_t pid,
			 char **path);
// 0 if there is no such cgroup.
uint64_t hierarchy_id_of_path(const struct hierarchy *hierarchy, const char *path);
// Parents come before their children. Fails if a shortage hid some.
int hierarchy_walk(const struct hierarchy *hierarchy,
		   void (*visit)(void *context, const char *path, uint64_t cgroup_id),
		   void *context);
