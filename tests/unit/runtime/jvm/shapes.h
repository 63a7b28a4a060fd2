// Stops a compiled method at each of its instructions, and checks the shape of its frame there.
// The includer has included an architecture's header.
#pragma once

#include <stdlib.h>

#include "base/numbers.h"
#include "tests/unit/check.h"

struct instruction {
	const char *hex; // in the order of memory
	// Before it runs.
	int frame_bytes;
	bool has_saved_fp;
};

STEP_INLINE long jvm_read(struct jvm_reader *reader __attribute__((unused)),
			  void *to __attribute__((unused)), __u32 size __attribute__((unused)),
			  __u64 address __attribute__((unused)))
{
	return -1;
}

STEP_INLINE int native_read(struct native_walk *walk __attribute__((unused)),
			    void *to __attribute__((unused)), __u32 size __attribute__((unused)),
			    __u64 address __attribute__((unused)))
{
	return END_UNREADABLE_STACK;
}

// The first `prologue` instructions build a frame of `frame_bytes`.
static void check_shapes(const struct instruction *code, size_t count, size_t prologue,
			 int frame_bytes)
{
	uint8_t bytes[1024] = { 0 };
	size_t starts[64] = { 0 };

	for (size_t i = 0; i < count; i++) {
		starts[i + 1] = starts[i];
		for (const char *hex = code[i].hex; *hex; hex += 2)
			bytes[JVM_CODE_BEFORE + starts[i + 1]++] =
				(uint8_t)strtol((char[]){ hex[0], hex[1], 0 }, NULL, 16);
	}
	for (size_t i = 0; i < count; i++) {
		__s64 prologue_left = (__s64)(starts[prologue] - starts[i]);
		struct jvm_walk walk = { .shape = { frame_bytes, 0, true, true } };

		memcpy(&walk.code, bytes + starts[i], sizeof(walk.code));
		jvm_examine_code(&walk, true, prologue_left);
		__s64 found = walk.shape.bytes + MAX(walk.shape.pushed_bytes, 0);

		if (found != code[i].frame_bytes || walk.shape.has_saved_fp != code[i].has_saved_fp)
			fail_msg("at instruction %zu, %s: %lld bytes, saved %d", i, code[i].hex,
				 found, walk.shape.has_saved_fp);
	}
}

#define CHECK_SHAPES(prologue, frame_bytes, ...)                                                   \
	do {                                                                                       \
		static const struct instruction code[] = { __VA_ARGS__ };                          \
		check_shapes(code, ARRAY_LEN(code), prologue, frame_bytes);                        \
	} while (0)
