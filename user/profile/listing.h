// The machine code of some functions, with the values of a profile at each instruction.
#pragma once

#include "base/pool.h"

// Texts are printable, and "" if they are not known.
struct listed_instruction {
	uint64_t elf_addr;
	const char *text;
	const char *target;  // the function that it calls or jumps to, if that is another
	const char *inlined; // the innermost function that it is part of, if that was inlined
	const char *file;
	uint32_t line;
	int64_t self;
	int64_t total;
};

struct listed_function {
	const char *name;
	const char *module;
	size_t first; // in `instructions`
	size_t count;
	int64_t self;
	int64_t total;
};

// All zeros is an empty one.
struct listing {
	struct pool texts;
	VEC(struct listed_function) functions;
	VEC(struct listed_instruction) instructions;
};

static inline void listing_free(struct listing *listing)
{
	pool_free(&listing->texts);
	VEC_FREE(&listing->functions);
	VEC_FREE(&listing->instructions);
}
