#include "cli/time_arguments.h"

#include <errno.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "tests/unit/check.h"

// 12:00 on the Sunday on which the zone's clocks went from 02:00 to 03:00.
#define ZONE "CET-1CEST,M3.5.0,M10.5.0/3"
#define NOW_MS 1774778400000

#define START_MS 1774000000250

static int parse(const char *since, const char *until, struct time_range *range, struct error *err)
{
	return time_range_parse((struct time_option){ "--since", since },
				(struct time_option){ "--until", until },
				(struct time_origins){ NOW_MS, START_MS }, range, err);
}

static struct time_range parsed(const char *since, const char *until)
{
	struct time_range range;
	struct error err = { 0 };

	if (parse(since, until, &range, &err))
		fail_msg("%s", err.message);
	return range;
}

static void means(const char *text, const char *expected)
{
	assert_string_equal(time_text_of(parsed(text, NULL).since_ms).text, expected);
}

TEST(times_ago_and_dates)
{
	means("now", "2026-03-29 12:00:00 CEST");
	means("15m", "2026-03-29 11:45:00 CEST");
	means("1d", "2026-03-28 11:00:00 CET");
	means("@86400", "1970-01-02 01:00:00 CET");
	means("2026-01-31", "2026-01-31 00:00:00 CET");
	means("2026-01-31 UTC", "2026-01-31 01:00:00 CET");
	means("2026-01-31T03:12:30.250Z", "2026-01-31 04:12:30.250 CET");
	means("2026-01-31 03:12 -05:30", "2026-01-31 09:42:00 CET");
	means("2026-01-31T03:12+0100", "2026-01-31 03:12:00 CET");
}

TEST(a_clock_time_is_the_last_such_but_an_end_follows_its_start)
{
	means("3:12", "2026-03-29 03:12:00 CEST");
	means("12:01", "2026-03-28 12:01:00 CET");
	means("23:30Z", "2026-03-29 00:30:00 CET");
	assert_string_equal(time_text_of(parsed("11:59", "12:01").until_ms).text,
			    "2026-03-29 12:01:00 CEST");
	assert_string_equal(time_text_of(parsed("23:50", "00:10").until_ms).text,
			    "2026-03-29 00:10:00 CET");
}

TEST(fractions_count_to_the_millisecond)
{
	struct time_range range = parsed("11:59:59.2", "11:59:59.7509");

	assert_int_equal(range.since_ms, NOW_MS - 800);
	assert_int_equal(range.until_ms, NOW_MS - 250);
	range = parsed("+0s", "+1.5s");
	assert_int_equal(range.since_ms, START_MS);
	assert_int_equal(range.until_ms, START_MS + 1500);
	assert_int_equal(parsed("@1774000000.257", NULL).since_ms, START_MS + 7);
	assert_int_equal(parsed("250ms", NULL).since_ms, NOW_MS - 250);
}

TEST(nonsense_is_refused)
{
	static const char *const texts[] = { "",	   "24:00",	 "3:1",	     "03:60",
					     "2026-02-30", "2026-00-10", "2026-1-1", "03:12 pm",
					     "03:12+1",	   "@",		 "-5m" };
	struct time_range range;
	struct error err = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
		if (parse(texts[i], NULL, &range, &err) != -EINVAL)
			fail_msg("'%s' was accepted", texts[i]);
	}
	assert_int_equal(parse("5m", "10m", &range, &err), -EINVAL);
	assert_contains(err.message, "not before --until");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(times_ago_and_dates),
		cmocka_unit_test(a_clock_time_is_the_last_such_but_an_end_follows_its_start),
		cmocka_unit_test(fractions_count_to_the_millisecond),
		cmocka_unit_test(nonsense_is_refused),
	};

	setenv("TZ", ZONE, 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
