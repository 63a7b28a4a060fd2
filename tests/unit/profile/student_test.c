#include "profile/student.h"

#include "base/numbers.h"
#include "tests/unit/check.h"

TEST(limits_are_those_of_the_printed_tables)
{
	static const struct {
		double probability;
		size_t freedom;
		double limit;
	} known[] = { { 0.025, 0, 1.960 }, { 0.025, 1, 12.706 }, { 0.05, 2, 2.920 },
		      { 0.01, 7, 2.998 },  { 0.005, 8, 3.355 },	 { 0.0005, 30, 3.646 } };

	for (size_t i = 0; i < ARRAY_LEN(known); i++)
		assert_float_equal(student_limit(known[i].probability, known[i].freedom),
				   known[i].limit, 0.001);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(limits_are_those_of_the_printed_tables),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
