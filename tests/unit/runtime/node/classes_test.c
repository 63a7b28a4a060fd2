#include "runtime/node/classes.h"

#include "base/scope.h"
#include "tests/unit/check.h"

// The method is the one called `it`. "" stands for no class.
static void assert_class(const char *source, const char *expected)
{
	struct node_members members = { 0 };

	node_members_find(&members, (const uint8_t *)source, (uint32_t)strlen(source));
	const struct node_member *member =
		node_members_at(&members, (uint32_t)(strstr(source, "it(") + 2 - source));
	AUTO_FREE char *found = member ? mem_printf("%.*s", (int)member->class_length,
						    source + member->class_position)
				       : mem_strdup("");

	VEC_FREE(&members.all);
	if (strcmp(found, expected) != 0)
		fail_msg("'%s', not '%s', in: %s", found, expected, source);
}

TEST(a_class_is_named_by_its_declaration_or_its_variable)
{
	assert_class("class A { it() {} }", "A");
	assert_class("#!/bin/node 'x\nclass/* B */A{static async *it(){}}", "A");
	assert_class("var A = class { it() {} };", "A");
	assert_class("var A = class B extends C { it() {} };", "B");
	assert_class("exports.A = class extends mixin({ a: 1 }, class C {}) { it() {} };", "A");
	assert_class("export default class { it() {} }", "");
	assert_class("if (A == class { it() {} });", "");
}

TEST(only_what_is_directly_in_its_body_is_a_member)
{
	assert_class("class A { b() { function it() {} } }", "");
	assert_class("class A { b = { it() {} }; }", "");
	assert_class("class A { b() { return class B { it() {} }; } }", "B");
	assert_class("class A { b() { return class B {}; } it() {} }", "A");
	assert_class("class A {} x = { it() {} };", "");
	assert_class("a.class\nB\n{ it() }", "");
	assert_class("x = { class: A, y: { it() {} } };", "");
}

TEST(brackets_in_literals_and_comments_do_not_count)
{
	static const char *const bodies[] = {
		"'}' + \"\\\"}\"",
		"`}${{ a: `}` }.a}\\`}`",
		"// }\n",
		"/* } */",
		"return /[/}]\\/}/g",
		"if (a) /}/.test(b)",
		"a = b / (c) / d",
		"a++ / 2; b = { c: 1 / 2 }",
		"a.in / (b / 2)",
		"f(.../}/.exec(a))",
		"'a\\\r\n}'",
	};

	for (size_t i = 0; i < sizeof(bodies) / sizeof(*bodies); i++) {
		AUTO_FREE char *source = mem_printf("class A { b() { %s } it() {} }", bodies[i]);

		assert_class(source, "A");
	}
}

TEST(a_source_that_does_not_add_up_has_no_classes)
{
	assert_class("class A { it() {} } {", "");
	assert_class("class A { it() {} } (]", "");
	assert_class("class A { it() {} } 'a\n'", "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_class_is_named_by_its_declaration_or_its_variable),
		cmocka_unit_test(only_what_is_directly_in_its_body_is_a_member),
		cmocka_unit_test(brackets_in_literals_and_comments_do_not_count),
		cmocka_unit_test(a_source_that_does_not_add_up_has_no_classes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
