// The path of a cgroup, which a container can choose for its own children.
#include "container/cgroup_path.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *path = input_text(data, size);
	struct cgroup_container found;
	struct cgroup_container own;

	if (!cgroup_path_parse(path, &found))
		return 0;
	// The id becomes a part of the paths of a runtime's files.
	REQUIRE(found.is_named_by_id || (strlen(found.id) == CONTAINER_ID_DIGITS &&
					 !found.id[strspn(found.id, "0123456789abcdef")]));
	REQUIRE(found.path_length <= strlen(path));
	path[found.path_length] = '\0';
	REQUIRE(cgroup_path_parse(path, &own) && !strcmp(own.id, found.id));
	return 0;
}
