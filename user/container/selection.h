// The cgroups that --cgroup, --unit, --container and --pod stand for, now and as new ones are made.
#pragma once

#include "base/error.h"
#include "container/cgroups.h"

struct text_list {
	const char **items; // laid out as a VEC
	size_t count;
	size_t capacity;
};

struct selection_options {
	struct text_list cgroups;
	struct text_list units;
	struct text_list containers;
	struct text_list pods;
};

static inline size_t selection_count(const struct selection_options *options)
{
	return options->cgroups.count + options->units.count + options->containers.count +
	       options->pods.count;
}

struct selected_cgroup {
	uint32_t hierarchy_id;
	uint64_t id;
	const char *path;
};

struct selection_sink {
	int (*add)(void *context, const struct selected_cgroup *cgroup, struct error *err);
	void *context;
};

struct selection;

// Fails unless each of them is there now. `cgroups` must outlive the selection.
int selection_create(const struct selection_options *options, struct cgroups *cgroups,
		     struct selection **out, struct error *err);
void selection_destroy(struct selection *selection);

// Gives the sink all that exist now, or that one if it belongs.
int selection_list(struct selection *selection, struct selection_sink sink, struct error *err);
int selection_consider(struct selection *selection, uint32_t hierarchy_id, uint64_t id,
		       struct selection_sink sink, struct error *err);
// Whether a new container had no name yet, so that listing again may find more.
bool selection_awaits_names(const struct selection *selection);
