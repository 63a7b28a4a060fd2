// Values with their units, as people read them.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct quantity {
	char text[32];
};

// "1.25s", "340.00ms" or "1.50MiB" for units of time and size; "12.50" for fractions of a count;
// for any other, the whole number.
struct quantity quantity_of(int64_t value, const char *unit);
bool quantity_is_time(const char *unit);
