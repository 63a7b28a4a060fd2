// The threads that are off the CPU as a capture starts or ends. No program runs in them, so their
// stacks are read from outside.
#pragma once

#include "source/off_cpu/waits.h"

struct sweep_parts {
	struct waits *waits;
	int link_fd; // of the program that lists the threads
	int map_fd;  // of the map of threads
};

// Also begins the waits of the threads that are asleep already.
int sweep_at_start(struct sweep_parts parts, struct error *err);
// A runtime that steps through its own code needs its process alive to do so, and many waits end
// only as the process does. So this takes the stacks of such processes' long waits early.
int sweep_long_waits(struct sweep_parts parts, struct error *err);
// Counts what long waits have had of the window that ends.
int sweep_at_cut(struct sweep_parts parts, struct error *err);
int sweep_at_end(struct sweep_parts parts, struct error *err);
