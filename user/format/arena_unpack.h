// A protobuf message, decoded into an arena.
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "format/arena.h"

// NULL if the bytes are no such message, or if the arena is at its limit.
void *arena_unpack(struct arena *arena, const ProtobufCMessageDescriptor *type, const void *bytes,
		   size_t size);
