// Finding out how a running JVM is laid out, in a worker. Nothing is written to the JVM.
#pragma once

#include "runtime/vm/kind.h"

// See struct vm_kind.
int jvm_attach(struct vm_target *process, const struct elf_file *file, uint64_t bias,
	       struct error *err);
