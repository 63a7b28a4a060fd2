#include "format/arena_unpack.h"

static void *allocate(void *arena, size_t size)
{
	return arena_alloc(arena, size);
}

static void keep(void *arena, void *memory)
{
	(void)arena;
	(void)memory;
}

void *arena_unpack(struct arena *arena, const ProtobufCMessageDescriptor *type, const void *bytes,
		   size_t size)
{
	ProtobufCAllocator allocator = { allocate, keep, arena };

	return protobuf_c_message_unpack(type, &allocator, size, size ? bytes : "");
}
