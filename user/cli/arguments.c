#include "cli/arguments.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <strings.h>

#include "base/clock.h"
#include "base/numbers.h"

// Leaves room to add a clock's reading to a time.
#define MAX_QUANTITY ((uint64_t)1 << 62)

struct unit {
	const char *suffix;
	uint64_t scale;
};

// Moves `text` past one digit or more. A number too large for 64 bits gives -ERANGE.
static int take_digits(const char **text, uint64_t *value)
{
	int ret = isdigit((unsigned char)**text) ? 0 : -EINVAL;

	for (*value = 0; isdigit((unsigned char)**text); (*text)++) {
		if (__builtin_mul_overflow(*value, 10, value) ||
		    __builtin_add_overflow(*value, **text - '0', value))
			ret = -ERANGE;
	}
	return ret;
}

// A decimal number and one of `units`, which end with a null suffix. Rounds down.
static int parse_quantity(const char *text, const struct unit *units,
			  int (*compare)(const char *, const char *), uint64_t *out)
{
	uint64_t whole = 0;
	int ret = *text == '.' ? 0 : take_digits(&text, &whole);
	const char *fraction = text + (*text == '.');
	size_t digits = strspn(fraction, "0123456789");

	if (ret == -EINVAL || (*text == '.' && !digits))
		return -EINVAL;
	while (units->suffix && compare(fraction + digits, units->suffix) != 0)
		units++;
	if (!units->suffix)
		return -EINVAL;
	if (ret || whole >= MAX_QUANTITY / units->scale)
		return -ERANGE;

	uint64_t part = 0;

	while (digits--)
		part = (part + (uint64_t)(fraction[digits] - '0') * units->scale) / 10;
	*out = whole * units->scale + part;
	return 0;
}

int parse_number(const char *option, const char *text, uint64_t min, uint64_t max, uint64_t *out,
		 struct error *err)
{
	const char *rest = text;
	uint64_t value;

	if (take_digits(&rest, &value) || *rest || value < min || value > max)
		return error_say(err, -EINVAL,
				 "%s takes a whole number from %" PRIu64 " to %" PRIu64
				 ", not '%s'",
				 option, min, max, text);
	*out = value;
	return 0;
}

int parse_time(const char *option, const char *text, uint64_t *ns, struct error *err)
{
	static const struct unit units[] = {
		{ "", NS_PER_SEC },
		{ "s", NS_PER_SEC },
		{ "ms", NS_PER_MS },
		{ "m", 60 * NS_PER_SEC },
		{ "h", 3600 * NS_PER_SEC },
		{ "d", 86400 * NS_PER_SEC },
		{ 0 },
	};
	uint64_t value = 0;
	int ret = parse_quantity(text, units, strcmp, &value);

	if (ret == -ERANGE)
		return error_say(err, -EINVAL, "%s %s is too long a time", option, text);
	if (ret)
		return error_say(err, -EINVAL,
				 "%s takes a time such as 30, 1.5s, 500ms, 2m or 1h, not '%s'",
				 option, text);
	if (!value)
		return error_say(err, -EINVAL, "%s takes a time above zero, not '%s'", option,
				 text);
	*ns = value;
	return 0;
}

int parse_size(const char *option, const char *text, uint64_t *bytes, struct error *err)
{
#define SPELLINGS(letter, scale)                                                                   \
	{ letter, scale }, { letter "b", scale },                                                  \
	{                                                                                          \
		letter "ib", scale                                                                 \
	}
	static const struct unit units[] = {
		{ "", 1 },
		{ "b", 1 },
		SPELLINGS("k", KIB),
		SPELLINGS("m", MIB),
		SPELLINGS("g", GIB),
		SPELLINGS("t", (uint64_t)1 << 40),
		{ 0 },
	};
	int ret = parse_quantity(text, units, strcasecmp, bytes);

	if (ret == -ERANGE)
		return error_say(err, -EINVAL, "%s %s is too large a size", option, text);
	if (ret)
		return error_say(err, -EINVAL,
				 "%s takes a size such as 4096, 64M, 64MiB or 1g, not '%s'", option,
				 text);
	return 0;
}

static void add_once(struct number_list *list, uint32_t number)
{
	VEC_FOREACH(known, list) {
		if (*known == number)
			return;
	}
	VEC_PUSH(list, number);
}

int parse_pids(const char *option, const char *text, struct number_list *pids, struct error *err)
{
	size_t before = pids->count;
	uint64_t pid;

	for (const char *rest = text + strspn(text, WHITE_SPACE);
	     !take_digits(&rest, &pid) && pid && pid <= INT32_MAX;) {
		add_once(pids, (uint32_t)pid);
		rest += strspn(rest, WHITE_SPACE);
		if (!*rest)
			return 0;
		if (*rest == ',')
			rest += 1 + strspn(rest + 1, WHITE_SPACE);
	}
	pids->count = before;
	return error_say(err, -EINVAL, "%s takes process ids such as 12 or 12,34, not '%s'", option,
			 text);
}
