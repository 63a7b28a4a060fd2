#include "format/folded_count.h"

#include <ctype.h>

#include "base/numbers.h"

// Beyond what floating point can hold.
#define MAX_EXPONENT 400
#define GROUP_DIGITS 3

// Returns how many digits it moved past.
static size_t take_digits(const char **at, const char *end, bool is_fraction,
			  struct folded_count *count)
{
	const char *start = *at;

	for (; *at < end && isdigit((unsigned char)**at); ++*at) {
		bool fits = count->number.digits < UINT64_MAX / 10;

		if (fits)
			count->number.digits = count->number.digits * 10 + (uint64_t)(**at - '0');
		count->rounded |= !fits && **at != '0';
		count->number.exponent += !fits - is_fraction;
	}
	return (size_t)(*at - start);
}

static bool take_exponent(const char *at, const char *end, int *exponent)
{
	int sign = 1;
	int size = 0;

	if (tolower((unsigned char)*at++) != 'e')
		return false;
	if (at < end && (*at == '+' || *at == '-'))
		sign = *at++ == '-' ? -1 : 1;
	const char *start = at;

	for (; at < end && isdigit((unsigned char)*at) && size <= MAX_EXPONENT; at++)
		size = size * 10 + (*at - '0');
	*exponent += sign * size;
	return at > start && at == end && size <= MAX_EXPONENT;
}

bool folded_count_parse(const char *start, const char *end, struct folded_count *out)
{
	const char *at = start;
	struct decimal *number = &out->number;

	*out = (struct folded_count){ .form = COUNT_UNGROUPED };
	size_t whole = take_digits(&at, end, false, out);
	bool has_point = at < end && *at == '.';

	at += has_point;
	size_t fraction = take_digits(&at, end, true, out);

	if (!(whole + fraction) || (at < end && !take_exponent(at, end, &number->exponent)))
		return false;
	if (at == end && whole && whole <= GROUP_DIGITS && !has_point)
		out->form = COUNT_DIGITS;
	if (at == end && whole && whole <= GROUP_DIGITS && fraction == GROUP_DIGITS &&
	    *start != '0')
		out->form = COUNT_GROUPED;
	for (; number->exponent < 0 && number->digits % 10 == 0; number->digits /= 10)
		number->exponent++;
	if (!number->digits)
		number->exponent = 0;
	return true;
}
