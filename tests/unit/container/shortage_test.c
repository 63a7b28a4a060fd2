#include "container/cgroups.h"

#include <sys/resource.h>

#include "tests/unit/files.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static void put_in_folders(const char *path, const char *text)
{
	for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
		AUTO_FREE char *folder = mem_printf("%.*s", (int)(slash - path), path);

		mkdir(folder, 0700);
	}
	put_text(path, text);
}

// Looks the cgroup up with only that many descriptors to spare, and then with enough.
static void check_name_comes_back(const char *cgroup, const char *name, int spare)
{
	struct cgroups *cgroups = cgroups_create("host");
	int lowest_free = dup(STDERR_FILENO);
	struct rlimit usual;

	close(lowest_free);
	cgroups_note(cgroups, 0, 7, cgroup);
	assert_false(getrlimit(RLIMIT_NOFILE, &usual));
	assert_false(setrlimit(RLIMIT_NOFILE,
			       &(struct rlimit){ (rlim_t)(lowest_free + spare), usual.rlim_max }));
	int shortage = cgroups_identify(cgroups, 0, 7, 0)->shortage;

	assert_false(setrlimit(RLIMIT_NOFILE, &usual));
	assert_true(spare || shortage == -EMFILE);
	const struct cgroup_identity *identity = cgroups_identify(cgroups, 0, 7, 0);

	assert_int_equal(identity->shortage, 0);
	assert_non_null(identity->names.name);
	assert_string_equal(identity->names.name, name);
	cgroups_destroy(cgroups);
}

TEST(a_container_is_named_once_there_are_descriptors_again)
{
	put_in_folders("host/run/containerd/io.containerd.runtime.v2.task/space/web/config.json",
		       "{}");
	put_in_folders("host/var/lib/containers/storage/overlay-containers/containers.json",
		       "[{\"id\": \"" ID "\", \"names\": [\"db\"]}]");
	for (int spare = 0; spare < 6; spare++) {
		check_name_comes_back("/space/web", "web", spare);
		check_name_comes_back("/libpod_parent/libpod-" ID, "db", spare);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		folder_test(a_container_is_named_once_there_are_descriptors_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
