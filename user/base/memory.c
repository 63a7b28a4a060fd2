#include "base/memory.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KEPT_FREE_BYTES (4 << 20)

void mem_exhausted(void)
{
	fputs("sonde: out of memory\n", stderr);
	_exit(1);
}

static void *or_exit(void *allocated)
{
	if (!allocated)
		mem_exhausted();
	return allocated;
}

void *mem_alloc(size_t count, size_t size)
{
	return or_exit(count && size ? calloc(count, size) : calloc(1, 1));
}

void *mem_resize(void *old, size_t count, size_t size)
{
	size_t bytes;

	if (__builtin_mul_overflow(count, size, &bytes))
		return or_exit(NULL);
	return or_exit(realloc(old, bytes ? bytes : 1));
}

void *mem_copy(const void *source, size_t size)
{
	void *copy = mem_resize(NULL, size, 1);

	if (size)
		memcpy(copy, source, size);
	return copy;
}

char *mem_strdup(const char *text)
{
	return mem_copy(text, strlen(text) + 1);
}

char *mem_printf(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	int length = vasprintf(&text, format, args);
	va_end(args);
	return or_exit(length < 0 ? NULL : text);
}

void mem_give_back(void)
{
#ifdef __GLIBC__
	malloc_trim(0);
#endif
}

void mem_keep_heap_small(void)
{
#ifdef __GLIBC__
	mallopt(M_MMAP_THRESHOLD, 512 << 10);
	mallopt(M_TRIM_THRESHOLD, KEPT_FREE_BYTES);
#endif
}
