#include "store/window_name.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/numbers.h"
#include "base/text.h"

#define PREFIX "sonde-"
// Numbers of this many digits can be added without overflow.
#define MAX_DIGITS 15

int window_name_compare(const struct window_name *a, const struct window_name *b)
{
	if (a->sequence != b->sequence)
		return COMPARE(a->sequence, b->sequence);
	return COMPARE(a->start_ms, b->start_ms) ?: COMPARE(a->duration_ms, b->duration_ms);
}

struct window_name_text window_name_format(const struct window_name *name, const char *suffix)
{
	int64_t start_ms = MAX(name->start_ms, 0);
	time_t seconds = (time_t)(start_ms / 1000);
	struct window_name_text out;
	struct tm parts = { 0 };
	char date[24] = "";

	gmtime_r(&seconds, &parts);
	strftime(date, sizeof(date), "%Y%m%dT%H%M%S", &parts);
	snprintf(out.text, sizeof(out.text), PREFIX "%s.%03dZ-%" PRId64 "ms-%" PRIu64 "%s", date,
		 (int)(start_ms % 1000), name->duration_ms, name->sequence, suffix);
	return out;
}

// Reads a number of at most `digits` digits, and then skips to the next digit.
static int64_t take_number(const char **text, int digits)
{
	int64_t number = 0;

	for (; digits && **text >= '0' && **text <= '9'; digits--)
		number = number * 10 + *(*text)++ - '0';
	*text += strcspn(*text, "0123456789");
	return number;
}

bool window_name_parse(const char *text, const char *suffix, struct window_name *out)
{
	if (!text_starts_with(text, PREFIX))
		return false;
	const char *rest = text + strlen(PREFIX);
	struct tm parts = { 0 };

	parts.tm_year = (int)take_number(&rest, 4) - 1900;
	parts.tm_mon = (int)take_number(&rest, 2) - 1;
	parts.tm_mday = (int)take_number(&rest, 2);
	parts.tm_hour = (int)take_number(&rest, 2);
	parts.tm_min = (int)take_number(&rest, 2);
	parts.tm_sec = (int)take_number(&rest, 2);
	out->start_ms = (int64_t)timegm(&parts) * 1000 + take_number(&rest, 3);
	out->duration_ms = take_number(&rest, MAX_DIGITS);
	out->sequence = (uint64_t)take_number(&rest, MAX_DIGITS);
	return !strcmp(window_name_format(out, suffix).text, text);
}
