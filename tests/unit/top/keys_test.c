#include "top/keys.h"

#include "format/print.h"
#include "tests/unit/check.h"
#include "tests/unit/format/example.h"

static void add_second(struct top *top, int64_t in_parse, int64_t in_emit)
{
	struct profile *profile = cpu_profile();

	ADD_STACK(profile, "app", in_parse, "parse", "parse", "parse", "main");
	ADD_STACK(profile, "app", in_emit, "emit", "main");
	top_add_profile(top, profile);
}

// Each row's name and total samples, with a star on the selected one.
static char *after_keys(struct top *top, const char *keys)
{
	struct buffer text = { 0 };

	for (; *keys; keys++)
		keys_take(top, *keys);
	size_t selected = sheet_selected(&top->sheet, VEC_LAST(&top->pages));

	VEC_FOREACH(row, &top->sheet.rows)
		print_format(&text, "%s%s=%d ", row == top->sheet.rows.items + selected ? "*" : "",
			     row->name, (int)(row->total / 1000));
	return print_finish(&text);
}

TEST(old_seconds_drop_out_and_a_pause_loses_none)
{
	AUTO(top_free) struct top top = { 0 };

	top_init(&top);
	assert_new_string(after_keys(&top, "jk\n\033"), "");
	for (int second = 0; second < 100; second++)
		add_second(&top, 2, 1);
	assert_new_string(after_keys(&top, ""), "*parse=20 emit=10 main=30 ");
	assert_new_string(after_keys(&top, "wp"), "*parse=120 emit=60 main=180 ");
	add_second(&top, 2, 501);
	assert_new_string(after_keys(&top, "www"), "*parse=120 emit=60 main=180 ");
	assert_new_string(after_keys(&top, "p"), "*emit=560 parse=120 main=680 ");
	assert_new_string(after_keys(&top, "r"), "");
}

TEST(the_selection_follows_its_row)
{
	AUTO(top_free) struct top top = { 0 };

	top_init(&top);
	add_second(&top, 2, 1);
	assert_new_string(after_keys(&top, "j"), "parse=2 *emit=1 main=3 ");
	add_second(&top, 1, 9);
	assert_new_string(after_keys(&top, ""), "*emit=10 parse=3 main=13 ");
}

TEST(a_recursive_call_counts_once_for_a_stack)
{
	AUTO(top_free) struct top top = { 0 };

	top_init(&top);
	add_second(&top, 2, 1);
	assert_new_string(after_keys(&top, "\nj"),
			  "parse=2 Callers=0 *main=2 parse=2 Callees=0 parse=2 ");
	assert_new_string(after_keys(&top, "\n"), "*main=3 Callees=0 parse=2 emit=1 ");
	assert_new_string(after_keys(&top, "\033\033/EM(\b\n"), "*emit=1 ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(old_seconds_drop_out_and_a_pause_loses_none),
		cmocka_unit_test(the_selection_follows_its_row),
		cmocka_unit_test(a_recursive_call_counts_once_for_a_stack),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
