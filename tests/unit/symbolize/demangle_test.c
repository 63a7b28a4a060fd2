#include "symbolize/demangle.h"

#include "base/buffer.h"
#include "base/scope.h"
#include "base/text.h"
#include "tests/unit/check.h"

TEST(cpp_loses_its_parameters_and_keeps_its_templates)
{
	assert_new_string(readable_name("_ZN6shapes3runIlEEvT_"), "shapes::run<long>");
	assert_new_string(readable_name("_ZN12_GLOBAL__N_13hotEi.constprop.0"),
			  "(anonymous namespace)::hot");
}

TEST(rust_loses_its_hash_in_both_manglings)
{
	assert_new_string(readable_name("_ZN4demo4join17hddd6ee66166e6e1dE"), "demo::join");
	assert_new_string(
		readable_name("_ZN4demo6shapes16Counter$LT$T$GT$3hot17h0123456789abcdefE.llvm.42"),
		"demo::shapes::Counter<T>::hot");
	assert_new_string(readable_name("_RNvNtCs1234_4demo6shapes3hot"), "demo::shapes::hot");
}

TEST(clones_and_parts_take_their_functions_name)
{
	assert_new_string(readable_name("hot.cold"), "hot");
	assert_new_string(readable_name("hot.part.0.isra.0.cold"), "hot");
	assert_new_string(readable_name("main.work.constprop.0"), "main.work");
}

TEST(other_names_stay_as_they_are)
{
	const char *names[] = { "",   ".",	".cold", "f", "main.colder", "main.part.Size",
				"_Z", "_Zebra", "_Run" };

	for (size_t i = 0; i < sizeof(names) / sizeof(names[0]); i++)
		assert_new_string(readable_name(names[i]), names[i]);
}

// Each argument is a pair of the one before, so the text doubles thirty times.
TEST(name_that_would_take_gigabytes_is_cut)
{
	AUTO_BUFFER struct buffer symbol = { 0 };
	const char *digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";

	buffer_put(&symbol, "_Z1fI1PIiiE", 11);
	for (int i = 1; i <= 30; i++) {
		AUTO_FREE char *pair = mem_printf("S0_IS%c_S%c_E", digits[i], digits[i]);

		buffer_put(&symbol, pair, strlen(pair));
	}
	buffer_put_string(&symbol, "Evv");
	AUTO_FREE char *name = readable_name((char *)symbol.items);

	assert_true(text_starts_with(name, "f<P<int, int>, P<P<int, int>, P<int, int> >"));
	assert_true(text_ends_with(name, "..."));
	assert_in_range(strlen(name), 1000, 5000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cpp_loses_its_parameters_and_keeps_its_templates),
		cmocka_unit_test(rust_loses_its_hash_in_both_manglings),
		cmocka_unit_test(clones_and_parts_take_their_functions_name),
		cmocka_unit_test(other_names_stay_as_they_are),
		cmocka_unit_test(name_that_would_take_gigabytes_is_cut),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
