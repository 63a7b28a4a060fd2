#include "profile/fractions.h"

#include <inttypes.h>
#include <math.h>

#include "base/log.h"
#include "base/numbers.h"
#include "base/text.h"

#define UNIT_PREFIX "count/1"
// Other tools compute in floating point, as the flame graph's script does, and that keeps 15
// digits.
#define MAX_SCALED_SUM 1e15

static uint64_t power_of_ten(int exponent)
{
	uint64_t power = 1;

	while (exponent-- > 0)
		power *= 10;
	return power;
}

int fractions_decimals(const char *unit)
{
	if (!text_starts_with(unit, UNIT_PREFIX))
		return strcmp(unit, "count") ? NOT_A_COUNT : 0;
	const char *zeros = unit + strlen(UNIT_PREFIX);
	size_t count = strspn(zeros, "0");

	return !zeros[count] && count <= MAX_DECIMALS ? (int)count : NOT_A_COUNT;
}

uint32_t fractions_add_unit(struct profile *profile, int decimals)
{
	AUTO_FREE char *unit = mem_printf("count/%" PRIu64, power_of_ten(decimals));

	return profile_add_string(profile, decimals ? unit : "count");
}

int fractions_fit(int wanted, double sum)
{
	int decimals = MIN(wanted, MAX_DECIMALS);

	while (decimals && sum * (double)power_of_ten(decimals) >= MAX_SCALED_SUM)
		decimals--;
	return decimals;
}

uint64_t fractions_scale(struct decimal number, int decimals, bool *rounded)
{
	int shift = number.exponent + decimals;
	bool rounds_up = false;

	for (; shift < 0; shift++) {
		*rounded |= number.digits % 10 != 0;
		rounds_up = number.digits % 10 >= 5;
		number.digits /= 10;
	}
	return number.digits * power_of_ten(shift) + rounds_up;
}

void fractions_warn_of_rounding(int decimals)
{
	log_warning("the counts have more digits than can be added up, and are rounded to %d "
		    "decimal places",
		    decimals);
}

static int decimals_of(const struct profile *profile, size_t index)
{
	return fractions_decimals(profile_string(profile, profile->sample_types.items[index].unit));
}

static uint64_t magnitude(int64_t value)
{
	return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

// Returns whether digits were lost.
static bool rescale(struct profile *profile, size_t index, int decimals)
{
	struct profile_value_type *type = &profile->sample_types.items[index];
	int exponent = -decimals_of(profile, index);
	bool rounded = false;

	for (size_t i = index; i < profile->values.count; i += profile->sample_types.count) {
		int64_t *value = &profile->values.items[i];
		uint64_t scaled = fractions_scale((struct decimal){ magnitude(*value), exponent },
						  decimals, &rounded);

		*value = (int64_t)(*value < 0 ? -scaled : scaled);
	}
	type->unit = fractions_add_unit(profile, decimals);
	return rounded;
}

void fractions_trim(struct profile *profile, size_t index)
{
	int decimals = decimals_of(profile, index);
	int spare = decimals;

	for (uint32_t i = 0; spare > 0 && i < profile_sample_count(profile); i++) {
		while (magnitude(profile_values(profile, i)[index]) % power_of_ten(spare))
			spare--;
	}
	if (spare > 0)
		rescale(profile, index, decimals - spare);
}

static double sum_of(const struct profile *profile, size_t index)
{
	double sum = 0;

	for (uint32_t i = 0; i < profile_sample_count(profile); i++)
		sum += fabs((double)profile_values(profile, i)[index]);
	return sum / (double)power_of_ten(decimals_of(profile, index));
}

static void match_type(struct profile *a, size_t in_a, struct profile *b, size_t in_b)
{
	int of_a = decimals_of(a, in_a);
	int of_b = decimals_of(b, in_b);

	if (of_a == NOT_A_COUNT || of_b == NOT_A_COUNT || of_a == of_b)
		return;
	int decimals = fractions_fit(MAX(of_a, of_b), sum_of(a, in_a) + sum_of(b, in_b));
	bool rounded = rescale(a, in_a, decimals);

	if (rescale(b, in_b, decimals) || rounded)
		fractions_warn_of_rounding(decimals);
}

void fractions_match(struct profile *a, struct profile *b)
{
	for (size_t i = 0; i < a->sample_types.count; i++) {
		for (size_t j = 0; j < b->sample_types.count; j++) {
			if (!strcmp(profile_string(a, a->sample_types.items[i].type),
				    profile_string(b, b->sample_types.items[j].type)))
				match_type(a, i, b, j);
		}
	}
}
