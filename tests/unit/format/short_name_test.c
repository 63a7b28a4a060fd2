#include "format/short_name.h"

#include "base/numbers.h"
#include "base/scope.h"
#include "base/text.h"
#include "tests/unit/check.h"

#define NESTED "ns::Map<Key, Vec<Pair<int, long>>>::find(Key const&) const"

TEST(the_innermost_brackets_go_first)
{
	assert_new_string(name_shorten(NESTED, 80), NESTED);
	assert_new_string(name_shorten(NESTED, 52),
			  "ns::Map<Key, Vec<Pair<..>>>::find(Key const&) const");
	assert_new_string(name_shorten(NESTED, 36), "ns::Map<..>::find(Key const&) const");
	assert_new_string(name_shorten(NESTED, 30), "ns::Map<..>::find(..) const");
}

TEST(operators_and_receivers_are_kept)
{
	assert_new_string(name_shorten("Box<Element>::operator<<(Stream&)", 24),
			  "Box<..>::operator<<(..)");
	assert_new_string(name_shorten("<Vec<Element> as Drop>::drop", 25),
			  "<Vec<..> as Drop>::drop");
	assert_new_string(name_shorten("net/http.(*conn).serve", 17), "net/h..onn).serve");
}

TEST(a_few_columns_get_the_start_of_the_last_part)
{
	assert_new_string(name_shorten("clang::Sema::InstantiateClass", 10), "Instanti..");
	assert_new_string(name_shorten("clang::Sema::run", 10), "Sema::run");
}

TEST(any_name_fits_any_width)
{
	static const char *const names[] = { NESTED, "a<<<<(((", ">>>)))operator",
					     "é語é語é語é語é語", "" };

	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		for (size_t columns = 0; columns < 60; columns++) {
			AUTO_FREE char *fitted = name_shorten(names[i], columns);

			assert_in_range(name_columns(fitted), 0, columns);
			assert_true(text_is_utf8(fitted));
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_innermost_brackets_go_first),
		cmocka_unit_test(operators_and_receivers_are_kept),
		cmocka_unit_test(a_few_columns_get_the_start_of_the_last_part),
		cmocka_unit_test(any_name_fits_any_width),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
