#include "cli/arguments.h"

#include "base/numbers.h"
#include "tests/unit/files.h"

#define LIST(...) ((const char *[]){ __VA_ARGS__, NULL })

typedef int parser(const char *option, const char *text, uint64_t *out, struct error *err);

static struct error err;

static int parse_rate(const char *option, const char *text, uint64_t *out, struct error *error)
{
	return parse_number(option, text, 1, 1000, out, error);
}

static uint64_t parsed(parser *parse, const char *text)
{
	uint64_t value = 0;

	if (parse("-x", text, &value, &err))
		fail_msg("%s", err.message);
	return value;
}

static void refuses(parser *parse, const char **texts)
{
	for (uint64_t value; *texts; texts++) {
		if (parse("-x", *texts, &value, &err) != -EINVAL)
			fail_msg("'%s' was accepted", *texts);
		assert_contains(err.message, "-x");
		assert_contains(err.message, *texts);
	}
}

TEST(numbers)
{
	assert_int_equal(parsed(parse_rate, "1"), 1);
	assert_int_equal(parsed(parse_rate, "1000"), 1000);
	assert_int_equal(parsed(parse_rate, "010"), 10);
	refuses(parse_rate, LIST("", "0", "1001", "-1", "+1", " 1", "1x", "1.5", "0x10",
				 "18446744073709551617"));
	assert_contains(err.message, "from 1 to 1000");
}

TEST(times)
{
	assert_int_equal(parsed(parse_time, "30"), 30000000000);
	assert_int_equal(parsed(parse_time, "30s"), 30000000000);
	assert_int_equal(parsed(parse_time, "500ms"), 500000000);
	assert_int_equal(parsed(parse_time, "2m"), 120000000000);
	assert_int_equal(parsed(parse_time, "1h"), 3600000000000);
	assert_int_equal(parsed(parse_time, "1.5s"), 1500000000);
	assert_int_equal(parsed(parse_time, ".25m"), 15000000000);
	assert_int_equal(parsed(parse_time, "0.29999999999999999999999"), 299999999);
	refuses(parse_time,
		LIST("", "0", "0ms", "0.0000000001", "-1", "s", ".", "1.", "1,5", "1e3", "inf",
		     "nan", "1M", "1 s", "1m30s", "9999999999h", "99999999999999999999999"));
}

TEST(sizes)
{
	assert_int_equal(parsed(parse_size, "4096"), 4096);
	assert_int_equal(parsed(parse_size, "64M"), 64 * MIB);
	assert_int_equal(parsed(parse_size, "64MB"), 64 * MIB);
	assert_int_equal(parsed(parse_size, "64MiB"), 64 * MIB);
	assert_int_equal(parsed(parse_size, "1g"), GIB);
	assert_int_equal(parsed(parse_size, "1.5k"), 1536);
	refuses(parse_size, LIST("", "M", "-1M", "1X", "1MM", "1iB", "17179869184G"));
}

TEST(pids_add_up_without_repeats)
{
	AUTO_VEC struct number_list pids = { 0 };

	assert_int_equal(parse_pids("-p", "12,34,12", &pids, &err), 0);
	assert_int_equal(parse_pids("-p", "34,5", &pids, &err), 0);
	for (const char **text =
		     LIST("", "0", "7,", ",7", "7,,8", "7,x", "-7", "7-9", "4294967303");
	     *text; text++)
		assert_int_equal(parse_pids("-p", *text, &pids, &err), -EINVAL);
	assert_int_equal(pids.count, 3);
	assert_memory_equal(pids.items, ((uint32_t[]){ 12, 34, 5 }), 12);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers),
		cmocka_unit_test(times),
		cmocka_unit_test(sizes),
		cmocka_unit_test(pids_add_up_without_repeats),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
