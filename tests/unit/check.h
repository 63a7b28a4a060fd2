// cmocka, with the headers that it needs before it and a few assertions more.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)

#define assert_contains(text, part)                                                                \
	do {                                                                                       \
		if (!strstr(text, part))                                                           \
			fail_msg("'%s' is not in '%s'", part, text);                               \
	} while (0)

// Frees the string.
#define assert_new_string(expression, expected)                                                    \
	do {                                                                                       \
		char *made_ = (expression);                                                        \
		assert_string_equal(made_, expected);                                              \
		free(made_);                                                                       \
	} while (0)
