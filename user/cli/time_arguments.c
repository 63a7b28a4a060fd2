#include "cli/time_arguments.h"

#include <ctype.h>
#include <errno.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/arguments.h"

struct clock_reading {
	struct tm parts;
	int milliseconds;
	bool has_date;
	bool has_zone;
	int zone_seconds;
};

static bool skip(const char **text, const char *word)
{
	bool is_there = text_starts_with(*text, word);

	*text += is_there ? strlen(word) : 0;
	return is_there;
}

static bool take_field(const char **text, int fewest, int most, int highest, int *out)
{
	int digits = 0;

	for (*out = 0; digits < most && isdigit((unsigned char)**text); digits++)
		*out = *out * 10 + *(*text)++ - '0';
	return digits >= fewest && *out <= highest;
}

static bool take_date(const char **text, struct tm *parts)
{
	if (!take_field(text, 4, 4, 9999, &parts->tm_year) || !skip(text, "-") ||
	    !take_field(text, 2, 2, 12, &parts->tm_mon) || !skip(text, "-") ||
	    !take_field(text, 2, 2, 31, &parts->tm_mday))
		return false;
	parts->tm_year -= 1900;
	parts->tm_mon--;
	struct tm normal = *parts;

	timegm(&normal);
	return normal.tm_mon == parts->tm_mon;
}

static bool take_clock(const char **text, struct clock_reading *reading)
{
	struct tm *parts = &reading->parts;

	if (!take_field(text, 1, 2, 23, &parts->tm_hour) || !skip(text, ":") ||
	    !take_field(text, 2, 2, 59, &parts->tm_min) ||
	    (skip(text, ":") && !take_field(text, 2, 2, 60, &parts->tm_sec)))
		return false;
	if (!skip(text, "."))
		return true;
	for (int scale = 100; isdigit((unsigned char)**text); scale /= 10)
		reading->milliseconds += scale * (*(*text)++ - '0');
	return true;
}

static bool take_zone(const char **text, struct clock_reading *reading)
{
	int hours = 0;
	int minutes = 0;

	skip(text, " ");
	reading->has_zone = **text;
	if (!**text || skip(text, "Z") || skip(text, "UTC"))
		return true;
	int sign = skip(text, "+") ? 1 : -skip(text, "-");
	bool is_good = sign && take_field(text, 2, 2, 23, &hours);

	if (is_good && (skip(text, ":") || **text))
		is_good = take_field(text, 2, 2, 59, &minutes);
	reading->zone_seconds = sign * (hours * 3600 + minutes * 60);
	return is_good;
}

static bool read_clock(const char *text, struct clock_reading *reading)
{
	*reading = (struct clock_reading){ .has_date = text[strspn(text, "0123456789")] == '-' };
	if (reading->has_date && !take_date(&text, &reading->parts))
		return false;
	bool has_clock = !reading->has_date || skip(&text, "T") ||
			 (skip(&text, " ") && isdigit((unsigned char)*text));

	return (!has_clock || take_clock(&text, reading)) && take_zone(&text, reading) && !*text;
}

// Without a date, on the day that is so many from that of `near_ms`.
static int64_t resolve(struct clock_reading reading, int64_t near_ms, int days)
{
	time_t near = (time_t)(near_ms / 1000) + reading.zone_seconds;
	struct tm *parts = &reading.parts;
	struct tm day = { 0 };

	if (!reading.has_date) {
		(reading.has_zone ? gmtime_r : localtime_r)(&near, &day);
		parts->tm_year = day.tm_year;
		parts->tm_mon = day.tm_mon;
		parts->tm_mday = day.tm_mday + days;
	}
	parts->tm_isdst = -1;
	return reading.milliseconds +
	       1000 * (int64_t)(reading.has_zone ? timegm(parts) - reading.zone_seconds
						 : mktime(parts));
}

// As parse_time(), but 0 is allowed.
static bool read_length(const char *text, int64_t *length_ms)
{
	uint64_t length_ns = 0;
	bool is_zero = !strcmp(text, "0") || !strcmp(text, "0s") || !strcmp(text, "0ms") ||
		       !strcmp(text, "0.000s");

	if (!is_zero && parse_time("", text, &length_ns, NULL))
		return false;
	*length_ms = (int64_t)(length_ns / NS_PER_MS);
	return true;
}

// A time with no date is the first after `*after_ms`, if that is given.
static int parse_moment(struct time_option option, struct time_origins from,
			const int64_t *after_ms, int64_t *out, struct error *err)
{
	const char *text = option.value;
	struct clock_reading reading;
	int64_t length_ms = 0;

	if (!strcmp(text, "now") || read_length(text, &length_ms)) {
		*out = from.now_ms - length_ms;
	} else if (*text == '+' && read_length(text + 1, &length_ms)) {
		*out = from.start_ms + length_ms;
	} else if (*text == '@' && !text[1 + strspn(text + 1, "0123456789.")] &&
		   read_length(text + 1, &length_ms)) {
		*out = length_ms;
	} else if (read_clock(text, &reading)) {
		*out = resolve(reading, after_ms ? *after_ms : from.now_ms, 0);
		if (after_ms && *out <= *after_ms)
			*out = resolve(reading, *after_ms, 1);
		else if (!after_ms && *out > from.now_ms)
			*out = resolve(reading, from.now_ms, -1);
	} else {
		return error_say(err, -EINVAL,
				 "%s takes a time ago such as 15m or 2d, one from the profile's "
				 "start such as +1.5s, or one such as 03:12, "
				 "'2026-01-31 03:12' or 2026-01-31T03:12:30.250Z, not '%s'",
				 option.name, text);
	}
	return 0;
}

static bool is_from_start(struct time_option option)
{
	return option.value && *option.value == '+';
}

int time_range_parse(struct time_option since, struct time_option until, struct time_origins from,
		     struct time_range *out, struct error *err)
{
	*out = (struct time_range){ INT64_MIN, INT64_MAX };
	tzset();
	int ret = since.value ? parse_moment(since, from, NULL, &out->since_ms, err) : 0;

	if (!ret && until.value)
		ret = parse_moment(until, from, since.value ? &out->since_ms : NULL, &out->until_ms,
				   err);
	if (ret || out->since_ms < out->until_ms ||
	    (!from.start_ms && is_from_start(since) != is_from_start(until)))
		return ret;
	if (is_from_start(since) && is_from_start(until))
		error_say(err, -EINVAL, "%s %s is not before %s %s", since.name, since.value,
			  until.name, until.value);
	else
		error_say(err, -EINVAL, "%s is %s, which is not before %s, %s", since.name,
			  time_text_of(out->since_ms).text, until.name,
			  time_text_of(out->until_ms).text);
	return error_remedy(err, -EINVAL, "The earlier time goes with %s.", since.name);
}
