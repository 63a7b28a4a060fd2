// The programs that only some language runtimes need (see enum late_programs). Verifying them takes
// time, so they are loaded only once a process needs them, and in the background. Each source's BPF
// object is then loaded again, with the same maps, and its programs reach the new ones by a tail
// call.
#pragma once

#include <pthread.h>

#include "sampler/load.h"

// Maps with this prefix are made only for LATE_STEPPERS.
#define STEPPER_MAP_PREFIX "stepper_"

// All zeros but for the first three is a start. What they point to must outlive it.
struct late_load {
	enum late_programs programs;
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

bool late_load_has_program(const char *name);

void late_load_free(struct late_load *load);
// Starts loading, the first time. Returns whether they are running. Warns if they cannot be loaded.
bool late_load_start(struct late_load *load);
// NULL unless they are running and have a map of that name.
struct bpf_map *late_load_find_map(const struct late_load *load, const char *name);
