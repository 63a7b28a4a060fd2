#include "container/cgroups.h"

#include <sys/stat.h>

#include "base/hashmap.h"
#include "base/log.h"
#include "base/scope.h"
#include "base/text.h"
#include "container/cgroup_path.h"
#include "container/shortage.h"

#define NAME_RETRY_NS (500 * NS_PER_MS)
#define INITIAL_CGROUP_NAMESPACE 0xeffffffbU

struct known_cgroup {
	struct cgroup_identity identity;
	bool is_identified; // else it is still to be looked up
	bool was_used;
	uint64_t retry_ns; // when to look again for a name that is missing
	uint64_t give_up_ns;
	uint32_t asked_pid;
};

struct cgroups {
	struct hierarchies hierarchies;
	const struct hierarchy *v1;
	struct engines *engines;
	bool sees_all_cgroups;
	bool has_told_of_refusal;
	bool has_told_of_shortage;
	struct hashmap known;
};

struct cgroups *cgroups_create(const char *host_root)
{
	struct cgroups *cgroups = NEW(struct cgroups);
	struct error err = { 0 };
	struct stat status;

	hierarchies_open(&cgroups->hierarchies);
	if (hierarchies_check(&cgroups->hierarchies, &err))
		log_warning("%s. Samples may lack cgroup and container labels.", err.message);
	cgroups->v1 = hierarchies_by_controller(&cgroups->hierarchies, "cpu");
	cgroups->engines = engines_create(host_root);
	cgroups->sees_all_cgroups =
		stat("/proc/self/ns/cgroup", &status) || status.st_ino == INITIAL_CGROUP_NAMESPACE;
	return cgroups;
}

static void known_destroy(struct known_cgroup *known)
{
	free(known->identity.path);
	free(known->identity.container_id);
	container_names_free(&known->identity.names);
	free(known);
}

void cgroups_destroy(struct cgroups *cgroups)
{
	if (!cgroups)
		return;
	HASHMAP_FOREACH(entry, &cgroups->known)
		known_destroy(entry->value);
	hashmap_free(&cgroups->known);
	engines_destroy(cgroups->engines);
	hierarchies_close(&cgroups->hierarchies);
	free(cgroups);
}

const struct hierarchies *cgroups_hierarchies(const struct cgroups *cgroups)
{
	return &cgroups->hierarchies;
}

const struct hierarchy *cgroups_labelling_v1(const struct cgroups *cgroups)
{
	return cgroups->v1;
}

static struct known_cgroup *use(struct cgroups *cgroups, uint32_t hierarchy_id, uint64_t id)
{
	uint64_t key = id ^ (uint64_t)hierarchy_id << 48;
	struct known_cgroup *known = hashmap_get(&cgroups->known, key);

	if (!known) {
		known = NEW(struct known_cgroup);
		hashmap_put(&cgroups->known, key, known);
	}
	known->was_used = true;
	return known;
}

void cgroups_note(struct cgroups *cgroups, uint32_t hierarchy_id, uint64_t id, const char *path)
{
	struct known_cgroup *known = use(cgroups, hierarchy_id, id);

	if (!known->identity.path)
		known->identity.path = mem_strdup(path);
}

void cgroups_note_created(struct cgroups *cgroups, uint32_t hierarchy_id, uint64_t id,
			  const char *path)
{
	if (cgroups->sees_all_cgroups && *path == '/')
		cgroups_note(cgroups, hierarchy_id, id, path);
}

// containerd's own client puts a container in /NAMESPACE/ID, with any id.
static int find_task(struct cgroups *cgroups, struct cgroup_identity *identity,
		     struct cgroup_container *out)
{
	const char *id = strchr(identity->path + 1, '/');

	if (!id || text_starts_with(identity->path, "/.."))
		return -ENOENT;
	int id_length = (int)strcspn(++id, "/");

	out->is_named_by_id = true;
	out->path_length = (size_t)(id + id_length - identity->path);
	snprintf(out->id, sizeof(out->id), "%.*s", id_length, id);
	AUTO_FREE char *task = mem_printf("%.*s", (int)out->path_length - 1, identity->path + 1);

	return engines_find_task(cgroups->engines, task, &identity->names);
}

static int find_path(struct cgroups *cgroups, struct known_cgroup *known, uint32_t hierarchy_id,
		     uint64_t id, uint32_t pid)
{
	const struct hierarchy *hierarchy = hierarchies_by_id(&cgroups->hierarchies, hierarchy_id);

	// Where only a process could tell, the next one may.
	if (!hierarchy || (known->asked_pid && known->asked_pid == pid))
		return 0;
	int ret = hierarchy_path_of_id(hierarchy, id, pid, &known->identity.path);

	known->asked_pid = shortage_in(ret) ? 0 : pid;
	if (ret == -EPERM && pid && !cgroups->has_told_of_refusal) {
		cgroups->has_told_of_refusal = true;
		log_warning("brief processes lack cgroup and container labels, because "
			    "open_by_handle_at is refused. Give sonde CAP_DAC_READ_SEARCH, and "
			    "allow that call in its seccomp filter.");
	}
	return shortage_in(ret);
}

static int find_container(struct cgroups *cgroups, struct known_cgroup *known)
{
	struct cgroup_identity *identity = &known->identity;
	struct cgroup_container container;
	int ret = cgroup_path_parse(identity->path, &container)
			  ? 0
			  : find_task(cgroups, identity, &container);

	known->retry_ns = monotonic_ns() + NAME_RETRY_NS;
	known->give_up_ns = monotonic_ns() + NAME_PATIENCE_NS;
	if (ret)
		return shortage_in(ret);
	identity->container_id = identity->container_id ?: mem_strdup(container.id);
	identity->container_path_length = container.path_length;
	if (!container.is_named_by_id)
		return engines_find(cgroups->engines, container.id, &identity->names);
	identity->names.name = identity->names.name ?: mem_strdup(container.id);
	return 0;
}

static int retry_names(struct cgroups *cgroups, struct known_cgroup *known)
{
	struct cgroup_identity *identity = &known->identity;

	if (!identity->container_id || identity->names.name ||
	    known->retry_ns > known->give_up_ns || monotonic_ns() < known->retry_ns)
		return 0;
	known->retry_ns = monotonic_ns() + NAME_RETRY_NS;
	return engines_find(cgroups->engines, identity->container_id, &identity->names);
}

const struct cgroup_identity *cgroups_identify(struct cgroups *cgroups, uint32_t hierarchy_id,
					       uint64_t id, uint32_t pid)
{
	struct known_cgroup *known = use(cgroups, hierarchy_id, id);
	struct cgroup_identity *identity = &known->identity;

	if (!identity->path)
		identity->shortage = find_path(cgroups, known, hierarchy_id, id, pid);
	if (identity->path) {
		identity->shortage = known->is_identified ? retry_names(cgroups, known)
							  : find_container(cgroups, known);
		known->is_identified = !identity->shortage;
	}
	if (identity->shortage && !cgroups->has_told_of_shortage) {
		cgroups->has_told_of_shortage = true;
		log_warning("look up a cgroup: %s. Samples lack container labels while that lasts.",
			    strerror(-identity->shortage));
	}
	return identity;
}

// On a hybrid host an engine may leave its containers in its own cgroup of version 2.
// A hierarchy that is not in use has every task in its root, so the root must not take the place
// of a cgroup that is unknown.
static size_t worth(const struct cgroup_identity *identity)
{
	size_t depth = 0;

	if (!identity->path)
		return 1;
	for (const char *next = identity->path; *next; next++)
		depth += *next == '/' && next[1];
	if (identity->container_id)
		return SIZE_MAX / 2 + depth;
	return depth ? 1 + depth : 0;
}

const struct cgroup_identity *cgroups_identify_task(struct cgroups *cgroups, uint64_t v2_id,
						    uint64_t v1_id, uint32_t pid)
{
	const struct cgroup_identity *v2 = cgroups_identify(cgroups, 0, v2_id, pid);
	const struct cgroup_identity *v1 =
		cgroups->v1 ? cgroups_identify(cgroups, cgroups->v1->id, v1_id, pid) : v2;

	return !hierarchies_by_id(&cgroups->hierarchies, 0) || worth(v1) > worth(v2) ? v1 : v2;
}

static bool drop_if_unused(void *context, uint64_t key, void *value)
{
	struct known_cgroup *known = value;
	bool was_used = known->was_used;

	(void)context;
	(void)key;
	known->was_used = false;
	if (!was_used)
		known_destroy(known);
	return !was_used;
}

void cgroups_forget_unused(struct cgroups *cgroups)
{
	hashmap_remove_if(&cgroups->known, drop_if_unused, NULL);
}
