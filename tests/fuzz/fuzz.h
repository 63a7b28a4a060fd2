// What every fuzz target has: libFuzzer's entry, and ways to hand on its input.
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/scope.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition)                                                                         \
	do {                                                                                       \
		if (!(condition)) {                                                                \
			fprintf(stderr, "%s:%d: false: %s\n", __FILE__, __LINE__, #condition);     \
			abort();                                                                   \
		}                                                                                  \
	} while (0)

// Up to its first zero byte, with no room after the terminator. The caller frees it.
static inline char *input_text(const uint8_t *data, size_t size)
{
	return mem_printf("%.*s", (int)size, size ? (const char *)data : "");
}

// Reads it to its end, where the sanitizer watches.
static inline void touch_text(const char *text)
{
	volatile size_t length = strlen(text);

	(void)length;
}

// A file that has the input in it. The caller closes it.
static inline int input_file(const uint8_t *data, size_t size)
{
	int fd = memfd_create("input", MFD_CLOEXEC);

	REQUIRE(fd >= 0 && pwrite(fd, data, size, 0) == (ssize_t)size);
	return fd;
}
