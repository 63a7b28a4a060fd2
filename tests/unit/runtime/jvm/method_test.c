#include "runtime/jvm/method.h"

#include "tests/unit/check.h"

static uint32_t number(const char *bytes, size_t size, uint32_t release)
{
	struct cursor cursor = cursor_over(bytes, size);
	uint32_t value = jvm_read_number(&cursor, release);

	assert_false(cursor.failed || cursor.left);
	return value;
}

TEST(numbers_avoid_the_zero_byte_from_java_20)
{
	assert_int_equal(number("\x00", 1, 17), 0);
	assert_int_equal(number("\x01", 1, 21), 0);
	assert_int_equal(number("\xbf", 1, 17), 191);
	assert_int_equal(number("\xbf", 1, 21), 190);
	assert_int_equal(number("\xc0\x00", 2, 8), 192);
	assert_int_equal(number("\xc0\x01", 2, 25), 191);
	assert_int_equal(number("\xe8\x0c", 2, 11), 1000);
	assert_int_equal(number("\xff\xfc\xfc\xfc\xfc", 5, 17), UINT32_MAX);
}

TEST(a_name_is_the_same_from_run_to_run)
{
	assert_new_string(jvm_method_name("com/acme/Cart$Item", "<init>"),
			  "com.acme.Cart$Item.<init>");
	assert_new_string(jvm_method_name("a/B$$Lambda$14", "run"), "a.B$$Lambda.run");
	assert_new_string(jvm_method_name("a/B$$Lambda$14+0x0000000800c01000", "run"),
			  "a.B$$Lambda.run");
	assert_new_string(jvm_method_name("a/B$$Lambda+0x00007f0000c01000", "run"),
			  "a.B$$Lambda.run");
	assert_new_string(jvm_method_name("a/Form$MH+0x0000000800c01000", "invoke"),
			  "a.Form$MH.invoke");
	assert_new_string(jvm_method_name("a/B$$Lambda$Own", "run"), "a.B$$Lambda$Own.run");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_avoid_the_zero_byte_from_java_20),
		cmocka_unit_test(a_name_is_the_same_from_run_to_run),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
