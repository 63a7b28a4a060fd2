#include "capture/targets.h"

#include "base/numbers.h"

// With more than this, the account is read only at the end.
#define MAX_PROCESSES_CHECKED_OFTEN 32

struct targets {
	struct target_options options;
	VEC(uint32_t) pids; // the launched one too
	bool all_cpus;
	struct processes *processes;
	bool has_baseline;
	struct charge baseline;
	struct cpu_check check;
	uint32_t main_module_id;
};

struct targets *targets_create(const struct target_options *options,
			       struct sampler_options *sampling)
{
	struct targets *targets = NEW(struct targets);

	targets->options = *options;
	if (options->launched_pid)
		VEC_PUSH(&targets->pids, options->launched_pid);
	VEC_APPEND(&targets->pids, options->pids, options->pid_count);
	targets->all_cpus = !cpu_set_count(&sampling->cpus);
	sampling->filter_pids = targets->pids.count > 0;
	return targets;
}

void targets_destroy(struct targets *targets)
{
	if (!targets)
		return;
	VEC_FREE(&targets->pids);
	free(targets);
}

bool targets_are_processes(const struct targets *targets)
{
	return targets->pids.count > 0;
}

static bool read_charge(const struct targets *targets, size_t max_processes, struct charge *out)
{
	return targets->all_cpus && targets->pids.count &&
	       charge_of_processes(targets->processes, targets->pids.items, targets->pids.count,
				   max_processes, out);
}

int targets_attach(struct targets *targets, struct sampler *sampler, struct processes *processes,
		   struct error *err)
{
	targets->processes = processes;
	VEC_FOREACH(pid, &targets->pids) {
		int ret = 0;

		if (*pid == targets->options.launched_pid)
			sampler_add_pid_at_exec(sampler, *pid);
		else
			ret = sampler_add_pid(sampler, *pid, err);
		if (ret)
			return ret;
		processes_add(processes, *pid);
	}
	targets->has_baseline = read_charge(targets, SIZE_MAX, &targets->baseline);
	return 0;
}

void targets_note_program(struct targets *targets)
{
	const struct image *image =
		targets->pids.count ? processes_latest(targets->processes, targets->pids.items[0])
				    : NULL;
	const struct mapping *program =
		image ? address_space_find(image->space, image->program_addr, UINT64_MAX - 1)
		      : NULL;

	if (program && program->source && program->source->file)
		targets->main_module_id = program->source->file->module_id;
}

void targets_check(struct targets *targets, uint64_t samples, bool is_last)
{
	struct charge now;

	if (!targets->has_baseline ||
	    !read_charge(targets, is_last ? SIZE_MAX : MAX_PROCESSES_CHECKED_OFTEN, &now))
		return;
	targets->check = (struct cpu_check){
		.is_known = true,
		.samples = samples,
		.charged.cpu_ns = now.cpu_ns - MIN(now.cpu_ns, targets->baseline.cpu_ns),
		.charged.error_ns = now.error_ns,
	};
}

struct cpu_check targets_cpu_check(const struct targets *targets)
{
	return targets->check;
}

uint32_t targets_main_module(const struct targets *targets)
{
	return targets->main_module_id;
}
