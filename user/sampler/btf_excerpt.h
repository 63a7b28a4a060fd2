// The few of the kernel's types that sonde's BPF objects need. libbpf searches all of a BTF once
// for each type that it relocates, which in the kernel's own would be a quarter of sonde's start.
#pragma once

#include <bpf/btf.h>

// Has the types of `kernel` that share a name with one in `objects`, and all that they hold by
// value. Every pointer in it is to void. NULL, with errno set, on failure.
struct btf *btf_excerpt_create(const struct btf *kernel, const struct btf *const *objects,
			       size_t count);
