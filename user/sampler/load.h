// Loads each source's BPF object into the kernel, and has the objects share their maps.
#pragma once

#include <bpf/libbpf.h>

#include "sampler/sampler.h"

// All zeros but for `types_fd` is a start. The objects belong to their sources.
struct loaded_objects {
	struct bpf_object_skeleton *skeletons[MAX_SOURCES];
	size_t count;
	int types_fd;	    // of the file that the objects were told has the kernel's types
	uint64_t map_bytes; // that the kernel holds for their maps
};

// `options` has its final unwind mode and map sizes.
int load_object(struct loaded_objects *objects, const struct sampler_options *options,
		struct bpf_object_skeleton *skeleton, struct error *err);
// NULL if no object has a map of that name.
struct bpf_map *load_find_map(const struct loaded_objects *objects, const char *name);
// Has libbpf's messages go to the verbose log.
void load_set_up_logging(void);
// Before its object is loaded.
void load_choose_program(struct bpf_program *program, bool is_chosen);
// Adds what the kernel holds for a map that has been made.
int load_add_map_bytes(const struct bpf_map *map, uint64_t *sum, struct error *err);
