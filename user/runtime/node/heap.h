// V8's heap, as a worker reads it. Any object may have moved or died, so each has its type checked.
#pragma once

#include "runtime/node/facts.h"
#include "runtime/node/objects.h"

struct node_heap {
	struct node_reader reader;
	struct node_facts facts;
	uint64_t exec_id;
};

STEP_INLINE long node_read(struct node_reader *reader, void *to, __u32 size, __u64 address)
{
	return !vm_memory_read(reader->memory, to, size, address);
}

void node_heap_open(struct node_heap *heap, struct vm_target *target);

// 0 if it cannot be read.
static inline __u64 node_field(struct node_heap *heap, __u64 object, __u64 offset)
{
	return node_is_pointer(object) ? node_fetch(&heap->reader, object, offset) : 0;
}

// UINT16_MAX if it is no object.
__u16 node_type_of(struct node_heap *heap, __u64 object);
// Of an array whose length is its first field. False if it is unreadable or very long.
bool node_read_bytes(struct node_heap *heap, __u64 array, __u64 first_offset, struct buffer *to);

// -1 if it is no string.
int64_t node_string_length(struct node_heap *heap, __u64 string);
// Reads UTF-16 code units.
bool node_read_units(struct node_heap *heap, __u64 string, size_t first, size_t count,
		     uint16_t *to);
// A part of a string as UTF-8, or NULL. A long one is cut. The caller frees it.
char *node_read_text(struct node_heap *heap, __u64 string, size_t first, size_t count);
