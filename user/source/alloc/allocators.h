// Probes on the allocator of a process that is running already.
#pragma once

#include "source/probes.h"

struct bpf_object;

struct allocator_probing {
	uint32_t pid;
	const struct bpf_object *object; // has the programs that take no stack
	const struct bpf_program *returned;
	const struct bpf_program *new_entered;
	struct probe_links *links;
};

int allocators_probe(const struct allocator_probing *probing, struct error *err);
