// Which of a task's two cgroups labels it. Only a host with both versions has that choice.
#include "container/cgroups.h"

#include "tests/unit/files.h"

enum {
	ROOT = 1,
	SERVICE = 2
};
// No cgroup has this id.
#define GONE UINT64_MAX

TEST(a_root_does_not_stand_in_for_an_unknown_cgroup)
{
	struct cgroups *cgroups = cgroups_create(".");
	const struct hierarchy *v1 = cgroups_labelling_v1(cgroups);
	bool has_v2 = hierarchies_by_id(cgroups_hierarchies(cgroups), 0);

	cgroups_note(cgroups, 0, ROOT, "/");
	if (v1) {
		cgroups_note(cgroups, v1->id, ROOT, "/");
		cgroups_note(cgroups, v1->id, SERVICE, "/service");
		assert_string_equal(cgroups_identify_task(cgroups, GONE, SERVICE, 0)->path,
				    "/service");
		assert_null(cgroups_identify_task(cgroups, ROOT, GONE, 0)->path);
	}
	assert_string_equal(cgroups_identify_task(cgroups, ROOT, ROOT, 0)->path, "/");
	if (has_v2)
		assert_null(cgroups_identify_task(cgroups, GONE, ROOT, 0)->path);
	else
		assert_string_equal(cgroups_identify_task(cgroups, GONE, ROOT, 0)->path, "/");
	cgroups_destroy(cgroups);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		folder_test(a_root_does_not_stand_in_for_an_unknown_cgroup),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
