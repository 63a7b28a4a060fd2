#include "agent/query.h"

#include "tests/unit/check.h"

static struct error err;

static void refuses(const char *text, const char *cause)
{
	AUTO(query_free) struct query query = { 0 };

	assert_int_equal(query_parse(text, &query, &err), -EINVAL);
	assert_contains(err.message, cause);
}

TEST(seconds_and_labels_are_decoded)
{
	AUTO(query_free) struct query query = { 0 };

	assert_int_equal(
		query_parse("&seconds=600&comm=a+b%26c&label=zone%3Deu=1&pod=&", &query, &err), 0);
	assert_int_equal(query.seconds, 600);
	assert_int_equal(query.filter.labels.count, 3);
	assert_string_equal(query.filter.labels.items[0].value, "a b&c");
	assert_string_equal(query.filter.labels.items[1].key, "zone");
	assert_string_equal(query.filter.labels.items[1].value, "eu=1");
	assert_string_equal(query.filter.labels.items[2].value, "");
}

TEST(seconds_are_whole_and_bounded)
{
	static const char *const texts[] = {
		"seconds",    "seconds=0",	    "seconds=601",
		"seconds=-1", "seconds=1.5",	    "seconds=1s",
		"seconds=+1", "seconds=4294967297", "seconds=18446744073709551617"
	};

	for (size_t i = 0; i < sizeof(texts) / sizeof(*texts); i++)
		refuses(texts[i], "from 1 to 600");
}

TEST(what_is_malformed_or_unknown_is_refused)
{
	refuses("comm=%", "no character");
	refuses("comm=%4", "no character");
	refuses("comm=a%00b", "no character");
	refuses("label=comm", "KEY=VALUE");
	refuses("secs=3", "no parameter 'secs'");
}

TEST(labels_are_bounded)
{
	char text[8 * (MAX_QUERY_LABELS + 1)];
	char *end = text;

	for (int i = 0; i <= MAX_QUERY_LABELS; i++)
		end = stpcpy(end, "pid=1&");
	refuses(text, "at most 32");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(seconds_and_labels_are_decoded),
		cmocka_unit_test(seconds_are_whole_and_bounded),
		cmocka_unit_test(what_is_malformed_or_unknown_is_refused),
		cmocka_unit_test(labels_are_bounded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
