#include "container/listing.h"

#include "base/buffer.h"
#include "base/numbers.h"
#include "base/pool.h"
#include "base/scope.h"
#include "base/text.h"
#include "container/cgroup_path.h"

#define SHORT_ID_DIGITS 12
#define MAX_CANDIDATES_BYTES 380

struct walk {
	struct cgroups *cgroups;
	uint32_t hierarchy_id;
	struct listing *listing;
	int shortage;
};

static void visit(void *context, const char *path, uint64_t id)
{
	struct walk *walk = context;

	cgroups_note(walk->cgroups, walk->hierarchy_id, id, path);
	const struct cgroup_identity *identity =
		cgroups_identify(walk->cgroups, walk->hierarchy_id, id, 0);

	walk->shortage = walk->shortage ?: identity->shortage;
	if (identity->container_id && !identity->path[identity->container_path_length])
		VEC_PUSH(walk->listing, { walk->hierarchy_id, id, identity });
}

static int compare_listed(const void *a, const void *b)
{
	return strcmp(((const struct listed_cgroup *)a)->identity->container_id,
		      ((const struct listed_cgroup *)b)->identity->container_id);
}

int listing_make(struct cgroups *cgroups, struct listing *out, struct error *err)
{
	const struct hierarchy *searched[] = { hierarchies_by_id(cgroups_hierarchies(cgroups), 0),
					       cgroups_labelling_v1(cgroups) };
	struct walk walk = { .cgroups = cgroups, .listing = out };

	for (size_t i = 0; i < ARRAY_LEN(searched); i++) {
		if (!searched[i])
			continue;
		walk.hierarchy_id = searched[i]->id;
		int ret = hierarchy_walk(searched[i], visit, &walk);

		walk.shortage = walk.shortage ?: ret;
	}
	VEC_SORT(out, compare_listed);
	return walk.shortage ? error_set(err, walk.shortage, "list the containers") : 0;
}

typedef bool (*matcher)(const struct cgroup_identity *identity, const char *text);

static bool has_name(const struct cgroup_identity *identity, const char *text)
{
	return identity->names.name && !strcmp(identity->names.name, text);
}

static bool has_id_prefix(const struct cgroup_identity *identity, const char *text)
{
	return strlen(identity->container_id) == CONTAINER_ID_DIGITS &&
	       text_starts_with(identity->container_id, text);
}

static char *describe_pod(const struct cgroup_identity *identity)
{
	const struct container_names *names = &identity->names;

	return names->pod && names->namespace ? mem_printf("%s/%s", names->namespace, names->pod)
					      : NULL;
}

static bool is_in_pod(const struct cgroup_identity *identity, const char *text)
{
	AUTO_FREE char *pod = describe_pod(identity);

	return pod && !strcmp(pod, text);
}

static char *describe_container(const struct cgroup_identity *identity)
{
	AUTO_FREE char *pod = describe_pod(identity);
	const char *name = identity->names.name;

	if (has_name(identity, identity->container_id))
		return mem_strdup(name);
	if (!name)
		return mem_printf("%.*s", SHORT_ID_DIGITS, identity->container_id);
	return mem_printf("%s (%.*s%s%s)", name, SHORT_ID_DIGITS, identity->container_id,
			  pod ? " in " : "", pod ? pod : "");
}

// "a, b and 3 more" of those that match, or of all without a matcher. The caller frees it.
static char *candidates(const struct listing *listing, matcher matches, const char *text,
			char *(*describe)(const struct cgroup_identity *identity))
{
	AUTO(pool_free) struct pool seen = { 0 };
	AUTO_BUFFER struct buffer list = { 0 };
	uint32_t shown = 0;

	VEC_FOREACH(listed, listing) {
		AUTO_FREE char *item = describe(listed->identity);
		uint32_t before = pool_count(&seen);

		if (!item || (matches && !matches(listed->identity, text)) ||
		    pool_add_string(&seen, item) < before ||
		    list.count + strlen(item) > MAX_CANDIDATES_BYTES)
			continue;
		buffer_put(&list, ", ", shown++ ? 2 : 0);
		buffer_put(&list, item, strlen(item));
	}
	buffer_put_string(&list, "");
	if (shown == pool_count(&seen))
		return mem_strdup((char *)list.items);
	return mem_printf("%s and %u more", (char *)list.items, pool_count(&seen) - shown);
}

// Returns 0, 1, or 2 for more than one container.
static int count_matches(const struct listing *listing, matcher matches, const char *text,
			 const struct cgroup_identity **first)
{
	*first = NULL;
	VEC_FOREACH(listed, listing) {
		if (!matches(listed->identity, text))
			continue;
		if (*first && strcmp((*first)->container_id, listed->identity->container_id) != 0)
			return 2;
		*first = listed->identity;
	}
	return *first != NULL;
}

static int explain_absence(const char *kind, const char *text, char *list, struct error *err)
{
	error_say(err, -ENOENT, "there is no running %s '%s'", kind, text);
	if (*list)
		error_remedy(err, -ENOENT, "These are running: %s.", list);
	else
		error_remedy(
			err, -ENOENT,
			"sonde sees none. In a container it needs the host's cgroup namespace, "
			"and for names the host's files (--host-root).");
	free(list);
	return -ENOENT;
}

int listing_find_container(const struct listing *listing, const char *text,
			   const struct cgroup_identity **out, struct error *err)
{
	matcher matches = count_matches(listing, has_name, text, out) ? has_name : has_id_prefix;
	int count = count_matches(listing, matches, text, out);

	if (!count)
		return explain_absence("container", text,
				       candidates(listing, NULL, text, describe_container), err);
	if (count == 1)
		return 0;
	AUTO_FREE char *list = candidates(listing, matches, text, describe_container);

	error_say(err, -ENOTUNIQ, "'%s' could be more than one container", text);
	return error_remedy(err, -ENOTUNIQ, "Give the id of one of these: %s.", list);
}

int listing_find_pod(const struct listing *listing, const char *text,
		     const struct cgroup_identity **out, struct error *err)
{
	if (count_matches(listing, is_in_pod, text, out))
		return 0;
	return explain_absence("pod", text, candidates(listing, NULL, text, describe_pod), err);
}
