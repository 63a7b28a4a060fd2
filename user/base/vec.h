// A typed growable array. All zeros is an empty one. Growing moves the items.
#pragma once

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define VEC(type)                                                                                  \
	struct {                                                                                   \
		__typeof__(type) *items;                                                           \
		size_t count;                                                                      \
		size_t capacity;                                                                   \
	}

#define VEC_ITEM_SIZE(vec) sizeof(__typeof__(*(vec)->items))

// Adds `added` uninitialized items and returns the first of them.
#define VEC_GROW(vec, added)                                                                       \
	({                                                                                         \
		__typeof__(vec) grown_ = (vec);                                                    \
		size_t first_ = grown_->count;                                                     \
		grown_->count += (added);                                                          \
		grown_->items = vec_fit(grown_->items, &grown_->capacity, grown_->count,           \
					VEC_ITEM_SIZE(grown_));                                    \
		grown_->items + first_;                                                            \
	})

#define VEC_PUSH(vec, ...)                                                                         \
	do {                                                                                       \
		__typeof__(*(vec)->items) pushed_ = __VA_ARGS__;                                   \
		*VEC_GROW(vec, 1) = pushed_;                                                       \
	} while (0)

#define VEC_APPEND(vec, source, added)                                                             \
	do {                                                                                       \
		size_t appended_ = (added);                                                        \
		if (appended_)                                                                     \
			memcpy(VEC_GROW(vec, appended_), source, VEC_ITEM_SIZE(vec) * appended_);  \
	} while (0)

#define VEC_LAST(vec) (&(vec)->items[(vec)->count - 1])

// `item` is declared as a pointer to each item in turn.
#define VEC_FOREACH(item, vec)                                                                     \
	for (__typeof__((vec)->items[0]) *item = (vec)->items;                                     \
	     item && item < (vec)->items + (vec)->count; item++)

#define VEC_SORT(vec, compare)                                                                     \
	do {                                                                                       \
		if ((vec)->count > 1)                                                              \
			qsort((vec)->items, (vec)->count, VEC_ITEM_SIZE(vec), compare);            \
	} while (0)

#define VEC_FREE(vec)                                                                              \
	do {                                                                                       \
		free((void *)(vec)->items);                                                        \
		memset(vec, 0, sizeof(*(vec)));                                                    \
	} while (0)

// For a local: `AUTO_VEC VEC(int) numbers = { 0 };`.
#define AUTO_VEC __attribute__((cleanup(vec_scope_end)))

static inline void vec_scope_end(void *vec)
{
	void *items;

	memcpy(&items, vec, sizeof(items));
	free(items);
}

static inline void *vec_fit(void *items, size_t *capacity, size_t count, size_t item_size)
{
	if (items && count <= *capacity)
		return items;
	size_t grown = *capacity + *capacity / 2 + 4;

	*capacity = count > grown ? count : grown;
	return mem_resize(items, *capacity, item_size);
}
