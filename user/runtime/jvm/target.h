// A JVM, as a worker reads it.
#pragma once

#include "runtime/jvm/facts.h"
#include "runtime/jvm/objects.h"

struct jvm_target {
	struct jvm_reader *reader;
	struct vm_memory *memory;
	struct jvm_facts vm;
};

STEP_INLINE long jvm_read(struct jvm_reader *reader, void *to, __u32 size, __u64 address)
{
	return !vm_memory_read(reader->memory, to, size, address);
}

// 0 if it cannot be read.
static inline __s64 jvm_target_field(struct jvm_target *target, __u64 object_addr,
				     struct jvm_field field)
{
	return jvm_fetch(target->reader, object_addr, field);
}
