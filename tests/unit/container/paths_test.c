#include "container/cgroup_path.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "container/hierarchy.h"
#include "container/mounts.h"
#include "tests/unit/check.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

TEST(a_containers_own_cgroup_is_told_from_its_children)
{
	struct cgroup_container found;

	assert_true(cgroup_path_parse("/a/docker-" ID ".scope/init.scope/", &found));
	assert_string_equal(found.id, ID);
	assert_int_equal(found.path_length, strlen("/a/docker-" ID ".scope"));
	assert_true(cgroup_path_parse("/../../lxc.payload.c/docker/" ID, &found));
	assert_false(found.is_named_by_id);
	assert_false(cgroup_path_parse("/lxc/", &found));
	assert_false(cgroup_path_parse("", &found));
}

TEST(an_nspawn_container_is_the_payload_of_its_unit)
{
	static const char *const cases[][2] = {
		{ "/machine.slice/web.scope/payload", "web" },
		{ "/machine.slice/my-box.scope/payload/system.slice/a.service", "my-box" },
		{ "/machine.slice/_cpu.scope/payload", "cpu" },
		{ "/machine.slice/machine-my\\x2dbox.scope/payload", "my-box" },
		{ "/machine.slice/machine-ci.slice/web.scope/payload", "web" },
		{ "/user.slice/user@1000.service/machine.slice/web.scope/payload", "web" },
		{ "/machine.slice/systemd-nspawn@a\\x2db.service/payload", "a-b" },
		{ "/machine.slice/out.scope/payload/machine.slice/in.scope/payload", "in" },
		{ "/machine.slice/libpod-" ID ".scope/payload", ID },
		{ "/machine.slice/web.scope/supervisor", NULL },
		{ "/machine.slice/vmspawn-guest.scope", NULL },
		{ "/machine.slice/machine-qemu\\x2d1\\x2dguest.scope/libvirt/vcpu0", NULL },
		{ "/machine.slice/.scope/payload", NULL },
		{ "/system.slice/run-r1.scope/payload", NULL },
		{ "/machine.slice/a.service/job.scope/payload", NULL },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct cgroup_container found;
		const char *name = cgroup_path_parse(cases[i][0], &found) ? found.id : "none";

		if (strcmp(name, cases[i][1] ?: "none") != 0)
			fail_msg("%s gave %s", cases[i][0], name);
	}
}

TEST(a_line_is_split_at_its_first_two_colons)
{
	char line[] = "4:cpu,cpuacct:/a.slice:cri-containerd:b\n";
	char cut[] = "4:cpu";
	char *controllers;
	char *path;
	uint32_t id;

	assert_true(hierarchy_parse_line(line, &id, &controllers, &path));
	assert_int_equal(id, 4);
	assert_string_equal(controllers, "cpu,cpuacct");
	assert_string_equal(path, "/a.slice:cri-containerd:b");
	assert_false(hierarchy_parse_line(cut, &id, &controllers, &path));
}

TEST(a_mount_may_show_only_a_part_of_its_hierarchy)
{
	char other[] = "1 2 0:3 / /proc rw - cgroup cgroup rw,cpuset\n";
	char part[] = "1 2 0:3 /a\\040b /proc rw shared:1 - cgroup cgroup rw,cpu,cpuacct\n";
	struct hierarchies all = { 0 };

	VEC_PUSH(&all, { .id = 3, .controllers = mem_strdup("cpu,cpuacct"), .fd = -1 });
	mounts_take_line(&all, other);
	assert_null(all.items->mount_point);
	mounts_take_line(&all, part);
	assert_ptr_equal(hierarchies_by_controller(&all, "cpuacct"), all.items);
	assert_new_string(hierarchy_folder(all.items, "/a b/c"), "/proc/c");
	assert_new_string(hierarchy_path_of_folder(all.items, "/proc"), "/a b");
	assert_null(hierarchy_folder(all.items, "/a bc"));
	assert_null(hierarchy_folder(all.items, "/a b/../c"));
	hierarchies_close(&all);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_containers_own_cgroup_is_told_from_its_children),
		cmocka_unit_test(an_nspawn_container_is_the_payload_of_its_unit),
		cmocka_unit_test(a_line_is_split_at_its_first_two_colons),
		cmocka_unit_test(a_mount_may_show_only_a_part_of_its_hierarchy),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
