// Probes on the allocator of a process that is running already.
#pragma once

#include "source/probes.h"

struct bpf_object;

// `returned` is the program for the functions' returns. `object` has those for their entries.
int allocators_probe(uint32_t pid, const struct bpf_object *object,
		     const struct bpf_program *returned, struct probe_links *links,
		     struct error *err);
