// CPU time: timers on each CPU run the BPF program.
#include "base/clock.h"
#include "source/cpu/timers.h"
#include "source/source.h"

#include "source/cpu/cpu.skel.h"

struct cpu_source {
	struct cpu_bpf *bpf;
	struct timers *timers;
};

static int create(const struct source_host *host, void **out, struct error *err)
{
	const struct sampler_options *plan = sampler_plan(host->sampler);
	struct cpu_source *source = *out = NEW(struct cpu_source);
	const struct timers_options timing = {
		.cpus = plan->cpus,
		.period_ns = plan->period_ns,
		.seed = monotonic_ns(),
		.skip_idle = plan->filter_pids || plan->filter_cgroups || plan->user_only,
	};
	int ret = timers_create(&timing, &source->timers, err);

	if (ret)
		return ret;
	source->bpf = cpu_bpf__open_opts(sampler_open_options(host->sampler));
	if (!source->bpf)
		return error_set(err, -errno, "open the embedded BPF program");
	return sampler_load(host->sampler, source->bpf->skeleton, &source->bpf->rodata->config,
			    err);
}

static void destroy(void *context)
{
	AUTO_FREE struct cpu_source *source = context;

	timers_destroy(source->timers);
	cpu_bpf__destroy(source->bpf);
}

static int start(void *context, uint64_t start_ns __attribute__((unused)), struct error *err)
{
	const struct cpu_source *source = context;
	const struct cpu_bpf *bpf = source->bpf;
	bool walks = bpf->rodata->config.unwind_mode == UNWIND_AUTO;

	return timers_start(
		source->timers,
		bpf_program__fd(walks ? bpf->progs.sample_and_walk : bpf->progs.sample_plain), err);
}

static int stop(void *source, uint64_t *stop_ns, struct error *err __attribute__((unused)))
{
	*stop_ns = timers_stop(((struct cpu_source *)source)->timers);
	return 0;
}

static uint64_t service(void *source, uint64_t now_ns)
{
	return timers_dither(((struct cpu_source *)source)->timers, now_ns);
}

static void follow_cpus(void *source)
{
	timers_follow_cpus(((struct cpu_source *)source)->timers);
}

const struct source_ops cpu_source = {
	.name = "cpu",
	.sample_types = { { "samples", "count" }, { "cpu", "nanoseconds" } },
	.samples_cpu_time = true,
	.noun = "sample",
	.activity = "",
	.weight_title = "CPU time",
	.create = create,
	.destroy = destroy,
	.start = start,
	.stop = stop,
	.service = service,
	.follow_cpus = follow_cpus,
};
