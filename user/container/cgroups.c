#include "container/cgroups.h"

#include "base/hashmap.h"
#include "base/memory.h"
#include "base/scope.h"

struct cgroups {
	struct hierarchies hierarchies;
	struct hashmap known[2]; // by id, for version 2 and then version 1
};

struct cgroups *cgroups_create(void)
{
	struct cgroups *cgroups = NEW(struct cgroups);

	hierarchies_open(&cgroups->hierarchies);
	return cgroups;
}

void cgroups_destroy(struct cgroups *cgroups)
{
	if (!cgroups)
		return;
	for (int is_v1 = 0; is_v1 < 2; is_v1++) {
		HASHMAP_FOREACH(entry, &cgroups->known[is_v1]) {
			struct cgroup_identity *identity = entry->value;

			free((void *)identity->path);
			free(identity);
		}
		hashmap_free(&cgroups->known[is_v1]);
	}
	hierarchies_close(&cgroups->hierarchies);
	free(cgroups);
}

const struct hierarchies *cgroups_hierarchies(const struct cgroups *cgroups)
{
	return &cgroups->hierarchies;
}

const struct cgroup_identity *cgroups_identify(struct cgroups *cgroups, bool is_v1, uint64_t id,
					       __attribute__((unused)) uint32_t pid)
{
	struct cgroup_identity *identity = hashmap_get(&cgroups->known[is_v1], id);

	if (!identity) {
		const struct hierarchies *all = &cgroups->hierarchies;
		char *path = hierarchy_path_of(is_v1 ? &all->v1 : &all->v2, id);

		identity = NEW(struct cgroup_identity);
		identity->path = path ? path : mem_strdup("");
		hashmap_put(&cgroups->known[is_v1], id, identity);
	}
	return identity;
}
