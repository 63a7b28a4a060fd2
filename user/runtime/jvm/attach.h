// Finding out how a running JVM is laid out, in a worker. Nothing is written to the JVM.
#pragma once

#include "elf/elf_file.h"
#include "runtime/jvm/target.h"

// Fills in the target's `vm`. `file` is its libjvm.so, whose byte at `file_offset` is mapped at
// `process_addr`. Fails with -EAGAIN while the JVM is starting, and with -ENOTSUP if it is one that
// sonde cannot read.
int jvm_attach(struct jvm_target *target, const struct elf_file *file, uint64_t process_addr,
	       uint64_t file_offset, struct error *err);
