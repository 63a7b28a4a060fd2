#include "container/selection.h"

#include <limits.h>

#include "base/nearest.h"
#include "base/scope.h"
#include "base/text.h"
#include "container/cgroup_path.h"
#include "container/listing.h"
#include "container/units.h"

#define ANY_HIERARCHY UINT32_MAX

// Each string that is not null must match.
struct wanted_container {
	char *id;
	struct container_names names;
};

struct wanted_path {
	char *path;
	uint32_t hierarchy_id;
};

struct selection {
	struct cgroups *cgroups;
	VEC(struct wanted_path) paths;
	VEC(struct wanted_container) containers;
	uint64_t awaits_names_until_ns;
};

DEFINE_AUTO(selection);

void selection_destroy(struct selection *selection)
{
	if (!selection)
		return;
	VEC_FOREACH(wanted, &selection->paths)
		free(wanted->path);
	VEC_FOREACH(wanted, &selection->containers) {
		free(wanted->id);
		container_names_free(&wanted->names);
	}
	VEC_FREE(&selection->paths);
	VEC_FREE(&selection->containers);
	free(selection);
}

// The cgroup of a folder, once links such as /sys/fs/cgroup/cpu have been followed.
static char *path_of_folder(const struct hierarchy *hierarchy, const char *folder)
{
	AUTO_FREE char *real = folder ? realpath(folder, NULL) : NULL;
	AUTO_FREE char *path = real ? hierarchy_path_of_folder(hierarchy, real) : NULL;

	return path && hierarchy_id_of_path(hierarchy, path) ? TAKE(path) : NULL;
}

struct search {
	struct selection *selection;
	const char *text;
	uint32_t hierarchy_id;
	struct nearest nearest;
	char *path; // the first whose last part is the text
};

static void search_free(struct search *search)
{
	nearest_free(&search->nearest);
	free(search->path);
}

static int search_all(struct search *search,
		      void (*visit)(void *search, const char *path, uint64_t id), struct error *err)
{
	search->nearest.wanted = search->text;
	VEC_FOREACH(hierarchy, cgroups_hierarchies(search->selection->cgroups)) {
		search->hierarchy_id = hierarchy->id;
		int ret = hierarchy_walk(hierarchy, visit, search);

		if (ret)
			return error_set(err, ret, "list the cgroups");
	}
	return 0;
}

static void offer_cgroup(void *context, const char *path, uint64_t id __attribute__((unused)))
{
	struct search *search = context;

	if (!search->path && (!strcmp(text_basename(path), text_basename(search->text)) ||
			      unit_has_cgroup(search->text, path)))
		search->path = mem_strdup(path);
	nearest_offer(&search->nearest, path);
}

// A container's own systemd may have a unit of the same name.
static void consider_unit(void *context, const char *path, uint64_t id __attribute__((unused)))
{
	struct search *search = context;
	AUTO_FREE char *unit = unit_of_cgroup(path);

	if (cgroup_path_parse(path, &(struct cgroup_container){ 0 }))
		return;
	if (unit_has_cgroup(search->text, path))
		VEC_PUSH(&search->selection->paths, { mem_strdup(path), search->hierarchy_id });
	if (unit && !strchr(search->text, '.'))
		*strrchr(unit, '.') = '\0';
	if (unit)
		nearest_offer(&search->nearest, unit);
}

static int want_unit(struct selection *selection, const char *name, struct error *err)
{
	AUTO(search_free) struct search search = { selection, .text = name };
	size_t before = selection->paths.count;
	int ret = search_all(&search, consider_unit, err);

	if (ret || selection->paths.count > before)
		return ret;
	AUTO_FREE char *question = nearest_question(&search.nearest);

	error_say(err, -ENOENT, "no unit %s is running", name);
	return error_remedy(err, -ENOENT,
			    "%s`systemctl --type service --state running` lists them.", question);
}

static int want_cgroup(struct selection *selection, const char *text, struct error *err)
{
	const struct hierarchies *all = cgroups_hierarchies(selection->cgroups);
	AUTO_FREE char *rooted = mem_printf("%s%s", *text == '/' ? "" : "/", text);

	VEC_FOREACH(hierarchy, all) {
		char *path = path_of_folder(hierarchy, text);

		if (path) {
			VEC_PUSH(&selection->paths, { path, hierarchy->id });
			return 0;
		}
	}
	VEC_FOREACH(hierarchy, all) {
		AUTO_FREE char *folder = hierarchy_folder(hierarchy, rooted);
		char *path = path_of_folder(hierarchy, folder);

		if (path) {
			VEC_PUSH(&selection->paths, { path, ANY_HIERARCHY });
			return 0;
		}
	}
	AUTO(search_free) struct search search = { selection, .text = text };

	search_all(&search, offer_cgroup, NULL);
	AUTO_FREE char *question = search.path ? mem_printf("Did you mean %s? ", search.path)
					       : nearest_question(&search.nearest);

	error_say(err, -ENOENT, "there is no cgroup %s", text);
	return error_remedy(
		err, -ENOENT,
		"%sGive a path as /proc/PID/cgroup shows it, or a folder under the cgroup "
		"mount, which must be there to see.",
		question);
}

static char *copy(const char *text)
{
	return text ? mem_strdup(text) : NULL;
}

static int want_containers(struct selection *selection, const struct selection_options *options,
			   struct error *err)
{
	AUTO_VEC struct listing listing = { 0 };
	const struct cgroup_identity *found;
	int ret = hierarchies_check(cgroups_hierarchies(selection->cgroups), err);

	if (!ret && (options->containers.count || options->pods.count))
		ret = listing_make(selection->cgroups, &listing, err);
	if (ret)
		return ret;
	VEC_FOREACH(text, &options->containers) {
		ret = listing_find_container(&listing, *text, &found, err);
		if (ret)
			return ret;
		const struct container_names *names = &found->names;

		// A restart may give it a new id.
		if (names->name && !strcmp(names->name, *text))
			VEC_PUSH(&selection->containers,
				 { .names = { copy(names->name), NULL, copy(names->pod),
					      copy(names->namespace) } });
		else
			VEC_PUSH(&selection->containers, { .id = copy(found->container_id) });
	}
	VEC_FOREACH(text, &options->pods) {
		ret = listing_find_pod(&listing, *text, &found, err);
		if (ret)
			return ret;
		VEC_PUSH(&selection->containers,
			 { .names.pod = copy(found->names.pod),
			   .names.namespace = copy(found->names.namespace) });
	}
	return 0;
}

int selection_create(const struct selection_options *options, struct cgroups *cgroups,
		     struct selection **out, struct error *err)
{
	AUTO_DESTROY(selection) struct selection *selection = NEW(struct selection);

	selection->cgroups = cgroups;
	int ret = want_containers(selection, options, err);

	VEC_FOREACH(text, &options->cgroups) {
		if (!ret)
			ret = want_cgroup(selection, *text, err);
	}
	VEC_FOREACH(name, &options->units)
		ret = ret ?: want_unit(selection, *name, err);
	if (!ret)
		*out = TAKE(selection);
	return ret;
}

static bool fits(const char *wanted, const char *actual)
{
	return !wanted || (actual && !strcmp(wanted, actual));
}

static bool wants_container(const struct selection *selection, const struct cgroup_identity *is)
{
	if (!is->container_id || is->path[is->container_path_length])
		return false;
	VEC_FOREACH(wanted, &selection->containers) {
		if (fits(wanted->id, is->container_id) &&
		    fits(wanted->names.name, is->names.name) &&
		    fits(wanted->names.pod, is->names.pod) &&
		    fits(wanted->names.namespace, is->names.namespace))
			return true;
	}
	return false;
}

static bool is_searched(const struct wanted_path *wanted, uint32_t hierarchy_id)
{
	return wanted->hierarchy_id == ANY_HIERARCHY || wanted->hierarchy_id == hierarchy_id;
}

int selection_list(struct selection *selection, struct selection_sink sink, struct error *err)
{
	AUTO_VEC VEC(struct selected_cgroup) selected = { 0 };
	AUTO_VEC struct listing listing = { 0 };
	int ret = 0;

	// Those that a shortage has hidden are looked for again, like those that have no name yet.
	if (selection->containers.count && listing_make(selection->cgroups, &listing, NULL))
		selection->awaits_names_until_ns = monotonic_ns() + NAME_PATIENCE_NS;
	VEC_FOREACH(listed, &listing) {
		if (wants_container(selection, listed->identity))
			VEC_PUSH(&selected,
				 { listed->hierarchy_id, listed->id, listed->identity->path });
	}
	VEC_FOREACH(wanted, &selection->paths) {
		VEC_FOREACH(hierarchy, cgroups_hierarchies(selection->cgroups)) {
			uint64_t id = hierarchy_id_of_path(hierarchy, wanted->path);

			if (id && is_searched(wanted, hierarchy->id))
				VEC_PUSH(&selected, { hierarchy->id, id, wanted->path });
		}
	}
	VEC_FOREACH(cgroup, &selected) {
		// It may be gone by the time that its samples are drained.
		cgroups_note(selection->cgroups, cgroup->hierarchy_id, cgroup->id, cgroup->path);
		if (!ret)
			ret = sink.add(sink.context, cgroup, err);
	}
	return ret;
}

int selection_consider(struct selection *selection, uint32_t hierarchy_id, uint64_t id,
		       struct selection_sink sink, struct error *err)
{
	const struct hierarchy *v1 = cgroups_labelling_v1(selection->cgroups);
	const struct hierarchy *hierarchy =
		hierarchies_by_id(cgroups_hierarchies(selection->cgroups), hierarchy_id);
	struct selected_cgroup cgroup = { hierarchy_id, id, NULL };

	VEC_FOREACH(wanted, &selection->paths) {
		if (hierarchy && is_searched(wanted, hierarchy_id) &&
		    hierarchy_id_of_path(hierarchy, wanted->path) == id)
			cgroup.path = wanted->path;
	}
	if (!cgroup.path && selection->containers.count && (!hierarchy_id || hierarchy == v1)) {
		const struct cgroup_identity *identity =
			cgroups_identify(selection->cgroups, hierarchy_id, id, 0);

		if (wants_container(selection, identity))
			cgroup.path = identity->path;
		else if (identity->shortage || (identity->container_id && !identity->names.name))
			selection->awaits_names_until_ns = monotonic_ns() + NAME_PATIENCE_NS;
	}
	return cgroup.path ? sink.add(sink.context, &cgroup, err) : 0;
}

bool selection_awaits_names(const struct selection *selection)
{
	return monotonic_ns() < selection->awaits_names_until_ns;
}
