#include "cli/time_arguments.h"

#include <ctype.h>
#include <errno.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/arguments.h"

struct clock_reading {
	struct tm parts;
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

static bool take_clock(const char **text, struct tm *parts)
{
	if (!take_field(text, 1, 2, 23, &parts->tm_hour) || !skip(text, ":") ||
	    !take_field(text, 2, 2, 59, &parts->tm_min) ||
	    (skip(text, ":") && !take_field(text, 2, 2, 60, &parts->tm_sec)))
		return false;
	if (skip(text, "."))
		*text += strspn(*text, "0123456789");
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

	return (!has_clock || take_clock(&text, &reading->parts)) && take_zone(&text, reading) &&
	       !*text;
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
	return 1000 *
	       (int64_t)(reading.has_zone ? timegm(parts) - reading.zone_seconds : mktime(parts));
}

// A time with no date is the first after `*after_ms`, if that is given.
static int parse_moment(const char *option, const char *text, int64_t now_ms,
			const int64_t *after_ms, int64_t *out, struct error *err)
{
	struct clock_reading reading;
	uint64_t number = 0;

	if (!strcmp(text, "now") || !parse_time(option, text, &number, NULL)) {
		*out = now_ms - (int64_t)(number / NS_PER_MS);
	} else if (*text == '@' && !parse_number(option, text + 1, 0, 1ULL << 40, &number, NULL)) {
		*out = (int64_t)number * 1000;
	} else if (read_clock(text, &reading)) {
		*out = resolve(reading, after_ms ? *after_ms : now_ms, 0);
		if (after_ms && *out <= *after_ms)
			*out = resolve(reading, *after_ms, 1);
		else if (!after_ms && *out > now_ms)
			*out = resolve(reading, now_ms, -1);
	} else {
		return error_say(err, -EINVAL,
				 "%s takes a time ago such as 15m or 2d, or one such as 03:12, "
				 "'2026-01-31 03:12' or 2026-01-31T03:12:30Z, not '%s'",
				 option, text);
	}
	return 0;
}

int time_range_parse(const char *since, const char *until, int64_t now_ms, struct time_range *out,
		     struct error *err)
{
	*out = (struct time_range){ INT64_MIN, INT64_MAX };
	tzset();
	int ret = since ? parse_moment("--since", since, now_ms, NULL, &out->since_ms, err) : 0;

	if (!ret && until)
		ret = parse_moment("--until", until, now_ms, since ? &out->since_ms : NULL,
				   &out->until_ms, err);
	if (ret || out->since_ms < out->until_ms)
		return ret;
	error_say(err, -EINVAL, "--since is %s, which is not before --until, %s",
		  time_text_of(out->since_ms).text, time_text_of(out->until_ms).text);
	return error_remedy(err, -EINVAL, "The earlier time goes with --since.");
}
