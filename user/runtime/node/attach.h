// Finding out how a build of V8 is laid out, in a worker.
#pragma once

#include "runtime/vm/kind.h"

// See struct vm_kind.
int node_attach(struct vm_target *target, const struct elf_file *file, uint64_t bias,
		struct error *err);
