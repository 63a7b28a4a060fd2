// Finds where cgroup hierarchies are mounted.
#pragma once

#include "container/hierarchy.h"

// Fills in the mount of each from a line of /proc/self/mountinfo, which it changes.
void mounts_take_line(struct hierarchies *all, char *line);
