#include "capture/name_patterns.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "container/units.h"
#include "tests/unit/check.h"

static const char *const patterns[] = { "nginx", "php-fpm*",	 "*",	  "*sql",
					"a*b*c", "w?rk[0-9]",	 "[!a]x", "[]]",
					"a\\*",	 "[[:digit:]]z", "[",	  "fifteen-letters",
					"**x" };
static const char *const names[] = {
	"nginx",  "nginx2", "php-fpm",	       "php-fpm8.2", "",   "mysql", "sqlx", "abc",
	"aXbXbc", "acb",    "work7",	       "workx",	     "ax", "bx",    "]",    "a*",
	"7z",	  "[",	    "fifteen-letters", "x"
};

TEST(patterns_match_as_the_shells_do_alone_and_together)
{
	for (size_t i = 0; i < ARRAY_LEN(patterns); i++) {
		struct name_patterns set = { 0 };

		// Its neighbours in the word match nothing here.
		for (size_t before = 0; before < i; before++)
			assert_int_equal(name_patterns_add(&set, "Q*", NULL), 0);
		assert_int_equal(name_patterns_add(&set, patterns[i], NULL), 0);
		for (size_t j = 0; j < ARRAY_LEN(names); j++) {
			if (name_patterns_match(&set, names[j]) ==
			    !!fnmatch(patterns[i], names[j], 0))
				fail_msg("%s against %s", patterns[i], names[j]);
		}
	}
}

TEST(a_unit_is_known_by_its_own_cgroup)
{
	assert_true(unit_has_cgroup("nginx", "/system.slice/nginx.service"));
	assert_true(unit_has_cgroup("getty.service",
				    "/system.slice/system-getty.slice/getty@tty1.service"));
	assert_true(unit_has_cgroup("session-3.scope", "/user.slice/session-3.scope"));
	assert_false(unit_has_cgroup("nginx", "/system.slice/nginx2.service"));
	assert_false(unit_has_cgroup("nginx", "/system.slice/nginx.service/workers"));
	assert_false(unit_has_cgroup("workers", "/system.slice/nginx.service/workers"));
	assert_null(unit_of_cgroup("/user.slice/user@1000.service/app.slice/terminal.scope"));
	char *unit = unit_of_cgroup("/system.slice/nginx.service/workers");

	assert_string_equal(unit, "nginx.service");
	free(unit);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(patterns_match_as_the_shells_do_alone_and_together),
		cmocka_unit_test(a_unit_is_known_by_its_own_cgroup),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
