#include "agent/query.h"

#include "base/numbers.h"
#include "tests/unit/check.h"

static struct error err;

static int parse(struct http_argument *arguments, size_t count, struct query *query)
{
	return query_parse(&(struct http_request){ .arguments = { arguments, count, count },
						   .bad_escape = "" },
			   query, &err);
}

static void refuses(struct http_argument *arguments, size_t count, const char *cause)
{
	struct query query = { 0 };

	assert_int_equal(parse(arguments, count, &query), -EINVAL);
	assert_contains(err.message, cause);
	filter_free(&query.filter);
}

TEST(seconds_and_labels_are_taken)
{
	struct http_argument arguments[] = {
		{ "seconds", "600" }, { "comm", "a b&c" }, { "label", "zone=eu=1" }, { "pod", "" }
	};
	struct query query = { 0 };

	assert_int_equal(parse(arguments, ARRAY_LEN(arguments), &query), 0);
	assert_int_equal(query.seconds, 600);
	assert_int_equal(query.filter.labels.count, 3);
	assert_string_equal(query.filter.labels.items[0].value, "a b&c");
	assert_string_equal(query.filter.labels.items[1].key, "zone");
	assert_string_equal(query.filter.labels.items[1].value, "eu=1");
	assert_string_equal(query.filter.labels.items[2].value, "");
	filter_free(&query.filter);
}

TEST(seconds_are_whole_and_bounded)
{
	static const char *const values[] = {
		"", "0", "601", "-1", "1.5", "1s", " 1", "+1", "4294967297", "18446744073709551617"
	};

	for (size_t i = 0; i < ARRAY_LEN(values); i++)
		refuses(&(struct http_argument){ "seconds", values[i] }, 1, "from 1 to 600");
}

TEST(what_is_malformed_or_unknown_is_refused)
{
	refuses(&(struct http_argument){ "label", "comm" }, 1, "KEY=VALUE");
	refuses(&(struct http_argument){ "secs", "3" }, 1, "no parameter 'secs'");
}

TEST(labels_are_bounded)
{
	struct http_argument arguments[MAX_QUERY_LABELS + 1];

	for (size_t i = 0; i < ARRAY_LEN(arguments); i++)
		arguments[i] = (struct http_argument){ "pid", "1" };
	refuses(arguments, ARRAY_LEN(arguments), "at most 32");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(seconds_and_labels_are_taken),
		cmocka_unit_test(seconds_are_whole_and_bounded),
		cmocka_unit_test(what_is_malformed_or_unknown_is_refused),
		cmocka_unit_test(labels_are_bounded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
