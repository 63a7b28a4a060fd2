#include "format/quantity.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "profile/fractions.h"

struct step {
	const char *unit; // as profiles spell it
	const char *symbol;
	double size;
};

// Each ends with a null symbol.
static const struct step times[] = {
	{ "nanoseconds", "ns", 1 },
	{ "microseconds", "us", 1e3 },
	{ "milliseconds", "ms", 1e6 },
	{ "seconds", "s", 1e9 },
	{ 0 },
};
static const struct step sizes[] = {
	{ "bytes", "B", 1 },
	{ "kilobytes", "KiB", 0x1p10 },
	{ "megabytes", "MiB", 0x1p20 },
	{ "gigabytes", "GiB", 0x1p30 },
	{ "terabytes", "TiB", 0x1p40 },
	{ 0 },
};

static const struct step *find_unit(const struct step *steps, const char *unit)
{
	while (steps->symbol && strcmp(steps->unit, unit) != 0)
		steps++;
	return steps->symbol ? steps : NULL;
}

bool quantity_is_time(const char *unit)
{
	return find_unit(times, unit);
}

static struct quantity with_point(int64_t value, int decimals)
{
	struct quantity out;
	int length = snprintf(out.text, sizeof(out.text), "%.*" PRId64, decimals + 1, value);
	char *point = out.text + length - decimals;

	memmove(point + 1, point, (size_t)decimals + 1);
	*point = '.';
	return out;
}

struct quantity quantity_of(int64_t value, const char *unit)
{
	const struct step *step = find_unit(times, unit) ?: find_unit(sizes, unit);
	int decimals = fractions_decimals(unit);
	struct quantity out;

	if (value && decimals > 0)
		return with_point(value, decimals);
	if (!step || !value) {
		snprintf(out.text, sizeof(out.text), "%" PRId64, value);
		return out;
	}
	double amount = (double)value * step->size;

	while (step[1].symbol && fabs(amount) >= step[1].size)
		step++;
	snprintf(out.text, sizeof(out.text), "%.*f%s", step->size > 1 ? 2 : 0, amount / step->size,
		 step->symbol);
	return out;
}
