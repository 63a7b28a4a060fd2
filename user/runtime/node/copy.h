// V8's step, as a worker compiles it. The includer defines native_read().
#pragma once

#include "runtime/node/heap.h"
#include "runtime/node/step.h"

struct node_copy {
	struct node_walk walk; // first, so that node_locate() can find the rest
	struct vm_regions regions;
};

// The frame of an address in a file is made from that address later.
STEP_INLINE int node_locate(struct node_walk *walk, __u64 address)
{
	const struct vm_regions *regions = &((struct node_copy *)walk)->regions;

	walk->native_frame = address & FRAME_VALUE_MASK;
	for (const struct vm_region *region = regions->items;
	     region < regions->items + regions->count; region++) {
		if (address >= region->start && address < region->end)
			return region->is_generated ? NODE_GENERATED : NODE_IN_FILE;
	}
	return NODE_NOWHERE;
}

STEP_INLINE int node_find_code(struct node_walk *walk, __u64 address)
{
	return node_search_code(&walk->reader, address);
}

// See the operation `walk` of struct vm_kind.
static inline void node_walk_copy(struct vm_target *target, struct runtime_walk *walk,
				  struct vm_regions regions)
{
	struct node_copy copy = { .walk.is_late = true, .regions = regions };
	struct node_heap heap;

	node_heap_open(&heap, target);
	copy.walk.reader = heap.reader;
	do
		walk->result =
			node_step(&copy.walk, &walk->native, walk->frames, &walk->frame_count);
	while (walk->result == STEP_ON && !copy.walk.has_left &&
	       node_locate(&copy.walk, native_lookup_addr(&walk->native)) != NODE_NOWHERE);
}
