// Counts that are not whole. A profile's values are integers, so such counts are kept in a smaller
// unit: 12.25 is 1225 of the unit "count/100".
#pragma once

#include "profile/profile.h"

#define MAX_DECIMALS 18
#define NOT_A_COUNT (-1)

// `digits` times ten to the power of `exponent`.
struct decimal {
	uint64_t digits;
	int exponent;
};

// 0 for "count", 2 for "count/100", or NOT_A_COUNT.
int fractions_decimals(const char *unit);
// The string of the unit that has so many decimal places.
uint32_t fractions_add_unit(struct profile *profile, int decimals);

// How many of the `wanted` decimal places there is room for, in counts that add up to `sum`.
int fractions_fit(int wanted, double sum);
// The number in units of so many decimal places, for which there must be room. Sets `*rounded` if
// digits are lost.
uint64_t fractions_scale(struct decimal number, int decimals, bool *rounded);
void fractions_warn_of_rounding(int decimals);
// Drops the decimal places that are 0 in every value of that sample type.
void fractions_trim(struct profile *profile, size_t index);

// Gives counts of the same name the same unit in both, so that they can be added or compared.
void fractions_match(struct profile *a, struct profile *b);
