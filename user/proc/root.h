// The root folder of a process, held open so that its files can be found after it has gone.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/hashmap.h"

struct root {
	int fd; // O_PATH
	uint64_t mount_id;
	uint64_t mount_namespace; // by inode number; 0 if not known
	bool is_image; // an overlay that root has mounted, so the inodes under it are real ones
	bool is_in_host_namespace; // sonde's own mount namespace, or that of process 1
	bool is_on_host_mount;	   // the root mount of one of those two, which nobody unmounts
	uint64_t key;
	unsigned users;
	struct hashmap *set;
};

// Processes with the same root share one, through `set`. NULL if the process is gone.
struct root *root_open(struct hashmap *set, uint32_t pid);
// Both accept NULL.
struct root *root_hold(struct root *root);
void root_release(struct root *root);
