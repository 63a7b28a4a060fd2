// A JVM's memory, as a worker reads it. None of it can be trusted.
#pragma once

#include <unistd.h>

#include "base/buffer.h"
#include "runtime/jvm/objects.h"
#include "runtime/jvm/vm.h"

struct jvm_target {
	struct jvm_reader *reader;
	struct jvm_vm vm;
};

// Returns how many bytes from the start could be read.
size_t jvm_target_read_some(const struct jvm_target *target, void *to, size_t size, __u64 address);
bool jvm_target_read(const struct jvm_target *target, void *to, size_t size, __u64 address);
// 0 if it cannot be read.
__u64 jvm_target_word(const struct jvm_target *target, __u64 address);
// Cuts a string that is too long. Gives "" if it cannot be read. Returns `to`.
char *jvm_target_string(const struct jvm_target *target, char *to, size_t size, __u64 address);
// Replaces the buffer's contents with [start, end). False if that is unreadable or above the limit.
bool jvm_target_copy(const struct jvm_target *target, struct buffer *to, __u64 start, __u64 end,
		     size_t limit);

STEP_INLINE long jvm_read(struct jvm_reader *reader, void *to, __u32 size, __u64 address)
{
	return pread(reader->fd, to, size, (off_t)address) != (ssize_t)size;
}

// 0 if it cannot be read.
static inline __s64 jvm_target_field(struct jvm_target *target, __u64 object_addr,
				     struct jvm_field field)
{
	return jvm_fetch(target->reader, object_addr, field);
}
