// Whatever the folded reader accepts goes through every writer, where the sanitizers watch.
#include "base/numbers.h"
#include "format/folded.h"
#include "format/format.h"
#include "profile/merge.h"
#include "tests/unit/check.h"

static const char example[] =
	"\xef\xbb\xbf# note\r\nmain;f<int>;g_[k] 12\n 3\n[truncated];f<int> 4.0";

static void write_all(const struct presentation *shown)
{
	static const char *const names[] = { "folded", "html", "svg", "txt", "json", "markdown" };

	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		AUTO_BUFFER struct buffer out = { 0 };

		assert_int_equal(format_by_name(names[i])->write(shown, &out, NULL), 0);
		assert_true(!out.count || !memchr(out.items, 0, out.count));
	}
}

static void present(const struct profile *profile)
{
	AUTO(merger_free) struct merger merger = { 0 };
	struct presentation shown = { .sides[SIDE_AFTER].profile = profile, .columns = 50 };

	write_all(&shown);
	shown.as_tree = shown.inverted = true;
	shown.rows = 2;
	write_all(&shown);
	assert_false(merger_add(&merger, profile, NULL) || merger_add(&merger, profile, NULL));
	assert_int_equal(profile_total(merger.sum, 0), 2 * profile_total(profile, 0));
	shown.sides[SIDE_BEFORE].profile = merger.sum;
	write_all(&shown);
}

TEST(a_changed_or_cut_file_is_refused_or_shown)
{
	size_t accepted = 0;
	size_t tried = 0;

	for (size_t size = 1; size < sizeof(example); size++) {
		for (const char *last = "; \n\r#0\xff<"; *last; last++, tried++) {
			AUTO_DESTROY(profile) struct profile *profile = NULL;
			AUTO_FREE char *bytes = mem_copy(example, size);

			bytes[size - 1] = *last;
			int ret = folded_read(bytes, size, &profile, NULL);

			assert_true(!ret || ret == -EBADMSG);
			if (!ret)
				present(profile);
			accepted += !ret;
		}
	}
	assert_in_range(accepted, 10, tried - 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_changed_or_cut_file_is_refused_or_shown),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
