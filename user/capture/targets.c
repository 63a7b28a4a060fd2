#include "capture/targets.h"

#include <linux/capability.h>

#include "base/log.h"
#include "base/numbers.h"
#include "container/usage.h"
#include "proc/census.h"
#include "sampler/host.h"

// With more than this, the account is read only at the end.
#define MAX_PROCESSES_CHECKED_OFTEN 32

struct added_cgroup {
	uint32_t hierarchy_id;
	uint64_t id;
	char *path;
};

struct targets {
	uint32_t launched_pid;
	VEC(uint32_t) pids; // the launched one too
	VEC(uint32_t) with_descendants;
	bool takes_children;
	const struct name_patterns *names;
	struct cgroups *cgroups;
	struct selection *selection; // null unless cgroups are targets
	VEC(struct added_cgroup) added;
	struct sampler *sampler;
	struct processes *processes;
	bool has_started;
	uint32_t main_module_id;

	bool can_check;
	struct charge baseline; // of the processes
	struct cgroup_usage usage;
	struct cpu_check check;
};

int targets_create(const struct target_options *options, struct cgroups *cgroups,
		   bool samples_cpu_time, struct sampler_options *sampling, struct targets **out,
		   struct error *err)
{
	struct selection *selection = NULL;
	int ret = selection_count(&options->selection)
			  ? selection_create(&options->selection, cgroups, &selection, err)
			  : 0;

	if (ret)
		return ret;
	struct targets *targets = *out = NEW(struct targets);

	targets->cgroups = cgroups;
	targets->selection = selection;
	targets->launched_pid = options->launched_pid;
	if (options->launched_pid)
		VEC_PUSH(&targets->pids, options->launched_pid);
	VEC_APPEND(&targets->pids, options->pids, options->pid_count);
	targets->takes_children = options->takes_children;
	targets->names = options->names;
	sampling->filter_names = options->names != NULL;
	sampling->filter_pids = targets->pids.count > 0;
	sampling->filter_cgroups = selection != NULL;
	// The two accounts could overlap, and neither is by CPU.
	targets->can_check = sampling->filter_pids != sampling->filter_cgroups && !options->names &&
			     !cpu_set_count(&sampling->cpus) && samples_cpu_time;
	return 0;
}

void targets_destroy(struct targets *targets)
{
	if (!targets)
		return;
	VEC_FOREACH(added, &targets->added)
		free(added->path);
	VEC_FREE(&targets->added);
	VEC_FREE(&targets->pids);
	VEC_FREE(&targets->with_descendants);
	cgroup_usage_free(&targets->usage);
	selection_destroy(targets->selection);
	free(targets);
}

bool targets_are_processes(const struct targets *targets)
{
	return targets->pids.count && !targets->selection && !targets->names;
}

const uint32_t *targets_processes(const struct targets *targets, size_t *count)
{
	*count = targets_are_processes(targets) ? targets->with_descendants.count : 0;
	return targets->with_descendants.items;
}

// Restarts would otherwise fill the kernel's map.
static void drop_removed_cgroups(struct targets *targets)
{
	const struct hierarchies *all = cgroups_hierarchies(targets->cgroups);
	size_t kept = 0;

	VEC_FOREACH(added, &targets->added) {
		const struct hierarchy *hierarchy = hierarchies_by_id(all, added->hierarchy_id);

		if (hierarchy && hierarchy_id_of_path(hierarchy, added->path) == added->id) {
			targets->added.items[kept++] = *added;
			continue;
		}
		sampler_remove_cgroup(targets->sampler, added->hierarchy_id, added->id);
		free(added->path);
	}
	targets->added.count = kept;
}

static int add_cgroup(void *context, const struct selected_cgroup *cgroup, struct error *err)
{
	struct targets *targets = context;

	VEC_FOREACH(added, &targets->added) {
		if (added->hierarchy_id == cgroup->hierarchy_id && added->id == cgroup->id)
			return 0;
	}
	if (targets->has_started)
		drop_removed_cgroups(targets);
	VEC_PUSH(&targets->added, { cgroup->hierarchy_id, cgroup->id, mem_strdup(cgroup->path) });
	if (targets->can_check)
		cgroup_usage_add(&targets->usage, cgroups_hierarchies(targets->cgroups),
				 cgroup->path, targets->has_started);
	return sampler_add_cgroup(targets->sampler, cgroup->hierarchy_id, cgroup->id, err);
}

static bool read_charge(struct targets *targets, size_t max_processes, struct charge *out)
{
	*out = (struct charge){ 0 };
	if (targets->selection)
		return cgroup_usage_read(&targets->usage, cgroups_hierarchies(targets->cgroups),
					 &out->cpu_ns);
	return charge_of_processes(targets->processes, targets->pids.items, targets->pids.count,
				   max_processes, out);
}

int targets_attach(struct targets *targets, struct sampler *sampler, struct processes *processes,
		   struct error *err)
{
	AUTO_VEC struct census census = { 0 };
	int ret = 0;

	targets->sampler = sampler;
	targets->processes = processes;
	VEC_APPEND(&targets->with_descendants, targets->pids.items, targets->pids.count);
	if (targets->takes_children) {
		census_take(&census);
		census_keep_descendants(&census, targets->pids.items, targets->pids.count);
	}
	VEC_FOREACH(process, &census)
		VEC_PUSH(&targets->with_descendants, process->pid);
	for (__u32 row = 0; targets->names && row < PATTERN_ROWS; row++) {
		if ((ret = sampler_set(sampler, "target_names", &row, &targets->names->rows[row])))
			return error_set(err, ret, "give the kernel the names of the targets");
	}
	VEC_FOREACH(pid, &targets->with_descendants) {
		if (*pid == targets->launched_pid)
			sampler_shared_state(sampler)->pid_awaiting_exec = *pid;
		else if ((ret = sampler_add_pid(sampler, *pid, err)))
			return ret;
		processes_add(processes, *pid);
	}
	ret = sampler_attach(sampler, err);
	if (!ret && targets->selection)
		ret = selection_list(targets->selection,
				     (struct selection_sink){ add_cgroup, targets }, err);
	if (!targets->launched_pid && !host_has_capability(CAP_SYS_PTRACE))
		log_warning("without CAP_SYS_PTRACE, most processes that are already running get "
			    "no stacks");
	targets->has_started = true;
	targets->can_check =
		targets->can_check && read_charge(targets, SIZE_MAX, &targets->baseline);
	return ret;
}

void targets_consider_cgroup(struct targets *targets, uint32_t hierarchy_id, uint64_t id)
{
	struct error err = { 0 };

	if (targets->selection &&
	    selection_consider(targets->selection, hierarchy_id, id,
			       (struct selection_sink){ add_cgroup, targets }, &err))
		log_warning("a new cgroup is not being sampled: %s", err.message);
}

bool targets_await_names(const struct targets *targets)
{
	return targets->selection && selection_awaits_names(targets->selection);
}

void targets_list_cgroups(struct targets *targets)
{
	struct error err = { 0 };

	if (targets->selection &&
	    selection_list(targets->selection, (struct selection_sink){ add_cgroup, targets },
			   &err))
		log_warning("a new cgroup is not being sampled: %s", err.message);
}

void targets_check(struct targets *targets, uint64_t samples, bool is_last)
{
	struct charge now;

	if (!targets->can_check)
		return;
	if (!read_charge(targets, is_last ? SIZE_MAX : MAX_PROCESSES_CHECKED_OFTEN, &now)) {
		targets->can_check = !targets->selection;
		return;
	}
	targets->check = (struct cpu_check){
		.is_known = true,
		.is_final = is_last,
		.samples = samples,
		.charged.cpu_ns = now.cpu_ns - MIN(now.cpu_ns, targets->baseline.cpu_ns),
		.charged.error_ns = now.error_ns,
	};
}

struct cpu_check targets_cpu_check(const struct targets *targets)
{
	return targets->check;
}

void targets_note_program(struct targets *targets)
{
	const struct process *process =
		targets->pids.count ? processes_latest(targets->processes, targets->pids.items[0])
				    : NULL;
	const struct mapping *program =
		process ? address_space_find(process->code.space, process->code.program_addr,
					     UINT64_MAX - 1)
			: NULL;

	if (program && program->source && program->source->file)
		targets->main_module_id = program->source->file->module_id;
}

uint32_t targets_main_module(const struct targets *targets)
{
	return targets->main_module_id;
}
