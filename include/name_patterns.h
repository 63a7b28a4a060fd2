// Shell patterns for the names of processes, in a form that the kernel can match in a few steps.
//
// Each pattern has 16 bits of a word. Bit N is set while its first N characters have matched.
#pragma once

#include <linux/types.h>

#define PATTERN_BITS 16
#define PATTERN_WORDS 4
#define MAX_NAME_PATTERNS (PATTERN_WORDS * 64 / PATTERN_BITS)

struct pattern_bits {
	__u64 words[PATTERN_WORDS];
};

// The first 256 rows have, for each byte, the places of the patterns that take it.
enum pattern_row {
	ROW_START = 256,
	ROW_STARS, // places after which any bytes may come
	ROW_END,
	PATTERN_ROWS
};

static inline void patterns_step(struct pattern_bits *state, const struct pattern_bits *of_byte,
				 const struct pattern_bits *stars)
{
	for (int i = 0; i < PATTERN_WORDS; i++)
		state->words[i] = (state->words[i] << 1 & of_byte->words[i]) |
				  (state->words[i] & stars->words[i]);
}

static inline int patterns_meet(const struct pattern_bits *state, const struct pattern_bits *ends)
{
	__u64 any = 0;

	for (int i = 0; i < PATTERN_WORDS; i++)
		any |= state->words[i] & ends->words[i];
	return any != 0;
}
