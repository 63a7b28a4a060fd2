// Allocation that does not fail: without memory the process says so and exits.
// Sizes that come from untrusted input are bounded by the caller, or by a worker's memory cap.
#pragma once

#include <stddef.h>

#include "base/error.h"

#define NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))

// Zeroed.
NEVER_NULL void *mem_alloc(size_t count, size_t size);
// Keeps the contents; added bytes are not zeroed.
NEVER_NULL void *mem_resize(void *old, size_t count, size_t size);
NEVER_NULL void *mem_copy(const void *source, size_t size);
NEVER_NULL char *mem_strdup(const char *text);
NEVER_NULL char *mem_printf(const char *format, ...) PRINTF_LIKE(1);

// For when a library has failed to allocate.
_Noreturn void mem_exhausted(void);

#define NEW(type) ((type *)mem_alloc(1, sizeof(type)))

// Returns free memory to the kernel, for an allocator that would keep it.
void mem_give_back(void);
// Gives each large block a mapping of its own, so that holes do not count against a heap limit.
void mem_keep_heap_small(void);
