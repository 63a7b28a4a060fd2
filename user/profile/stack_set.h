// A set of stacks of numbers, each with an id. Stacks share their roots, as they do in the kernel:
// a stack is a chain of chunks, each stored once, with as few bytes to a frame as it needs.
// All zeros is an empty set. Frames count from the root, and id 0 is the stack with none.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"

struct stack_set {
	VEC(uint32_t) words;  // the chunks
	VEC(uint32_t) starts; // in `words`, by id less one
	uint32_t *slots;      // an id, or 0
	size_t slot_count;
};

// Equal stacks get one id.
uint32_t stack_set_add(struct stack_set *set, const uint32_t *frames, size_t depth);
bool stack_set_has(const struct stack_set *set, const uint32_t *frames, size_t depth);
size_t stack_set_depth(const struct stack_set *set, uint32_t id);
// A copy of its frames, which the caller frees.
uint32_t *stack_set_frames(const struct stack_set *set, uint32_t id);
// `level` is less than the depth.
uint32_t stack_set_frame(const struct stack_set *set, uint32_t id, size_t level);
// How many frames from the root on two stacks have in common.
size_t stack_set_shared_depth(const struct stack_set *set, uint32_t a, uint32_t b);
size_t stack_set_memory(const struct stack_set *set);
void stack_set_free(struct stack_set *set);

// Every id is less than this.
static inline size_t stack_set_id_limit(const struct stack_set *set)
{
	return set->starts.count + 1;
}
