// The programs that also step through language runtimes' own code. Verifying them takes time, so
// they are loaded only once a process needs them, and in the background. Each source's BPF object
// is then loaded a second time, with the same maps, and its programs hand over by a tail call.
#pragma once

#include <pthread.h>

#include "sampler/load.h"

// Maps with this prefix are made only for those programs.
#define STEPPER_MAP_PREFIX "stepper_"
#define STEPPER_PROGRAM_SUFFIX "_and_step"

// All zeros but for the first two is a start. What they point to must outlive it.
struct steppers {
	const struct loaded_objects *base;
	const struct bpf_object_open_opts *open_options;

	struct bpf_object *objects[MAX_SOURCES];
	pthread_t thread;
	bool has_started;
	bool is_joined;
	_Atomic bool has_ended;
	int ret;
	uint64_t map_bytes; // that the kernel holds for their own maps
};

void steppers_free(struct steppers *steppers);
// Starts loading, the first time. Returns whether they are running. Warns if they cannot be loaded.
bool steppers_load(struct steppers *steppers);
// NULL unless they are running and have a map of that name.
struct bpf_map *steppers_find_map(const struct steppers *steppers, const char *name);
